"""Tells which package provides a module."""

from collections.abc import Iterable

from packaging.utils import canonicalize_name

# Where the module's name is not the package's, and may be a stranger's on PyPI.
_PACKAGE_OF_MODULE = {
    "_pytest": "pytest",
    "absl": "absl-py",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "distutils": "setuptools",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "functorch": "torch",
    "git": "gitpython",
    "google": "protobuf",
    "hydra": "hydra-core",
    "ignite": "pytorch-ignite",
    "mpl_toolkits": "matplotlib",
    "ot": "pot",
    "PIL": "pillow",
    "pkg_resources": "setuptools<81",
    "pylab": "matplotlib",
    "pyro": "pyro-ppl",
    "pywt": "pywavelets",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "torchgen": "torch",
    "xdist": "pytest-xdist",
    "yaml": "pyyaml",
    "zmq": "pyzmq",
}
_PREFIXES = ("python-", "py")
_SUFFIXES = ("-binary", "-core", "-cpu", "-gpu", "-headless", "-nightly", "-py", "-python", "-pytorch", "-torch")


def requirement_for(module: str) -> str:
    """Return the requirement that most likely provides a module."""
    return _PACKAGE_OF_MODULE.get(module, canonicalize_name(module))


def provider(package: str, names: Iterable[str]) -> str:
    """Return the one of these packages that is `package` or another build of it, or an empty string."""
    for name in sorted(names, key=lambda name: name != package):
        if _stem(name) == _stem(package) or any(name == f"{prefix}{package}" for prefix in _PREFIXES):
            return name
    return ""


def seems_to_provide(package: str, module: str) -> bool:
    """Tell whether a package's canonical name suggests that it provides a module."""
    likeliest = requirement_for(module).partition("<")[0]
    if provider(likeliest, [package]):
        return True
    words = package.split("-")
    return _stem(likeliest) in words or module.lower() in words


def _stem(name: str) -> str:
    while name.endswith(_SUFFIXES):
        name = name.rpartition("-")[0]
    return name
