import pytest

MARKED = "import pytest\n@pytest.mark.timeout(5)\ndef test_a(): pass"


@pytest.mark.parametrize(
    ("files", "deps"),
    [
        ({"setup.cfg": "[tool:pytest]\naddopts = -n 2 --cov=mylib --reruns 2"}, ["pytest-cov", "pytest-rerunfailures"]),
        ({"pytest.ini": "[pytest]\nasyncio_mode = auto"}, ["pytest-asyncio"]),
        ({"pytest.ini": "[pytest]\nrequired_plugins = pytest-rare>=2"}, ["pytest-rare>=2"]),
        ({"pytest.ini": "[pytest]\naddopts = --count=2", "conftest.py": "parser.addoption('--count')"}, []),
        ({"test_a.py": MARKED}, ["pytest-timeout"]),
        ({"test_a.py": MARKED, "pytest.ini": "[pytest]\nmarkers =\n  timeout: our own"}, []),
        ({"test_a.py": "def test_a(mocker): pass"}, ["pytest-mock"]),
        ({"test_a.py": "def test_a(benchmark): pass", "conftest.py": "def benchmark(): pass"}, []),
        ({"test_a.py": "@pytest.mark.parametrize('a,benchmark', [])\ndef test_a(a, benchmark): pass"}, []),
    ],
)
def test_a_plugin_is_added_unless_the_suite_has_its_own(keys_for, files, deps):
    assert keys_for(files).get("deps", []) == deps
