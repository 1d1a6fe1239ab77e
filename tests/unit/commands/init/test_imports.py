import pytest

SETUP = "from setuptools import setup\nsetup(name='mylib')"


@pytest.mark.parametrize(
    ("text", "deps"),
    [
        ("import os, torch, numpy, pytest, triton", []),
        ("import scipy.linalg\nfrom sklearn import metrics\nimport PIL.Image", ["pillow", "scikit-learn", "scipy"]),
        ("try:\n    import jax\nexcept ImportError:\n    pass", []),
        ("if False:\n    import jax", []),
        ("import scipy, pytest\npytest.importorskip('jax')\nimport jax", ["scipy"]),
        ("def test_b():\n    import scipy", ["scipy"]),
        ("class TestB:\n    def test_b(self):\n        import scipy", ["scipy"]),
        ("@needs_jax\ndef test_b():\n    import jax", []),
        ("def test_b():\n    if 1: pytest.skip()\n    import jax", []),
        ("def helper():\n    import jax", []),
        ("import helpers", ["pyyaml"]),
        ("import transformers", ["transformers"]),
        ("import demo", []),
        ("pytest_plugins = ['pytester', 'helpers', 'pytest_asyncio.plugin']", ["pytest-asyncio", "pyyaml"]),
    ],
)
def test_only_imports_that_are_sure_to_run_are_installed(keys_for, text, deps):
    files = {
        "tests/test_a.py": f"{text}\ndef test_a(): pass",
        "tests/helpers.py": "import yaml",
        "examples/transformers/demo.py": "",
    }
    assert keys_for(files).get("deps", []) == deps


def test_the_librarys_own_imports_are_followed(proposal_for):
    proposal = proposal_for(
        {
            "setup.py": f"import Cython\nCppExtension('fast', [])\n{SETUP}",
            "mylib/__init__.py": "from . import core\nimport fast",
            "mylib/core.py": "import scipy",
            "mylib/scipy.py": "",
            "mylib/gpu.py": "import cutlass",
            "mylib/unused.py": "import jax",
            "tests/test_a.py": "from mylib.gpu import kernel\ndef test_a(): pass",
        }
    )
    assert proposal.values["deps"] == ["cython", "scipy"]
    assert [doubt.partition(",")[0] for doubt in proposal.doubts] == ["mylib/gpu.py imports `cutlass`"]


@pytest.mark.parametrize(
    ("module", "files", "arguments"),
    [
        ("mylib", {"mylib.py": ""}, ["-o", "pythonpath=."]),
        ("mylib", {"src/mylib/__init__.py": ""}, ["-o", "pythonpath=src"]),
        ("src.model", {"src/model.py": ""}, ["-o", "pythonpath=."]),
        ("os", {"tests/unit/__init__.py": "", "tests/unit/test_b.py": "from . import helpers"}, []),
        ("mylib", {"mylib.py": "", "conftest.py": ""}, []),
        ("mylib", {"mylib.py": "", "setup.py": SETUP}, []),
        ("tests.helpers", {"setup.py": SETUP}, ["-o", "pythonpath=."]),
        ("tests.helpers", {"setup.py": SETUP, "tests/__init__.py": ""}, []),
    ],
)
def test_own_modules_are_put_on_the_path(keys_for, module, files, arguments):
    keys = keys_for({"tests/test_a.py": f"import {module}\ndef test_a(): pass", **files})
    assert keys.get("pytest-args", []) == arguments
