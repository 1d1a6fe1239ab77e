"""A package index on loopback that serves stand-in wheels: PyPI under `simple`, and PyTorch's under `whl`.

Like the real one, the PyTorch index has old copies of other packages in each folder, answers 403 for what it lacks,
and gives no hashes for nightlies.
"""

import base64
import functools
import hashlib
import io
import re
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import metadata
from pathlib import Path

STAND_IN_TORCH = Path(__file__).with_name("stand_in_torch")
# These are empty, so whatever installs one in place of PyPI's fails.
OLD_COPIES = {"setuptools": "70.2.0", "numpy": "1.24.1", "packaging": "22.0", "torchmetrics": "1.0.3", "six": "1.15.0"}


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.path = re.sub(r"^http://[^/]*", "", self.path)  # so it also serves as a proxy
        self.server.requests.append(self.path)
        expected = f"Basic {base64.b64encode(self.server.login.encode()).decode()}"
        if self.server.login and self.headers.get("Authorization") != expected:
            self.send_error(401)
        elif self.path.startswith("/whl/") and not Path(self.translate_path(self.path)).exists():
            self.send_error(403)
        else:
            super().do_GET()

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")  # tests add wheels to an index that uv has already seen
        super().end_headers()

    def log_message(self, *arguments):
        pass


class Index:
    def __init__(self, root, login=""):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Handler, directory=root))
        self._server.login, self._server.requests = login, []
        self.requests = self._server.requests
        self.url = f"http://{login + '@' if login else ''}127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _publish(self, folder, name, file_name, content):
        path = self.root / folder / name / file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        links = []
        for file in sorted(path.parent.iterdir()):
            if file.name != "index.html":
                link = file.name.replace("+", "%2B")
                if "nightly" not in folder:
                    link += f"#sha256={hashlib.sha256(file.read_bytes()).hexdigest()}"
                links.append(f'<a href="{link}">{file.name}</a>')
        path.with_name("index.html").write_text("\n".join(links))
        return path

    def wheel(self, folder, name, version, requires=(), files=None, tag="py3-none-any"):
        content = wheel_bytes(name, version, requires, files or {f"{name.replace('-', '_')}/__init__.py": ""})
        return self._publish(folder, name, f"{name.replace('-', '_')}-{version}-{tag}.whl", content)

    def torch(self, folder, version, requires=(), extra=""):
        if folder.startswith("whl/"):
            for name, old_version in OLD_COPIES.items():
                self.wheel(folder, name, old_version)
        source = (STAND_IN_TORCH / "__init__.py").read_text() + extra
        return self.wheel(folder, "torch", version, requires, {"torch/__init__.py": source})

    def sdist(self, folder, name, version, setup, metadata_version="2.2"):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for file, text in {
                "setup.py": setup,
                "PKG-INFO": f"Metadata-Version: {metadata_version}\nName: {name}\nVersion: {version}\n",
            }.items():
                entry = tarfile.TarInfo(f"{name}-{version}/{file}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        return self._publish(folder, name, f"{name}-{version}.tar.gz", buffer.getvalue())

    def with_tools(self):
        """Add pytest and what it needs, repacked from this environment, so that no network is needed."""
        for name in ("pytest", "pytest-xdist", "execnet", "pluggy", "iniconfig", "packaging", "pygments"):
            distribution = metadata.distribution(name)
            self.wheel("simple", name, distribution.version, distribution.requires or (), files_of(distribution))
        for name, version in (("numpy", "1.26.4"), ("numpy", "2.4.6"), ("setuptools", "80.0.0")):
            self.wheel("simple", name, version)
        return self

    @property
    def variables(self):
        return {"TORCHMATRIX_INDEX_URL": f"{self.url}/simple", "TORCHMATRIX_TORCH_INDEX_URL": f"{self.url}/whl"}


def files_of(distribution):
    """Read an installed package's files, less its scripts, its bytecode and most of its metadata."""
    files = {}
    for file in distribution.files:
        is_metadata = "dist-info" in file.parts[0] and file.name != "entry_points.txt"
        if file.parts[0] != ".." and file.suffix != ".pyc" and not is_metadata:
            files[str(file)] = file.read_binary()
    return files


def wheel_bytes(name, version, requires, files):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    fields = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        *(f"Requires-Dist: {text}" for text in requires),
    ]
    files = {
        **files,
        f"{info}/METADATA": "\n".join(fields) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content)  # a fixed date, so that hashes and image tags repeat
    return buffer.getvalue()
