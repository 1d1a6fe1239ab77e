import pytest

GUARD = "NAME = '{}'\ndef backends():\n    if NAME not in os.environ:\n        raise RuntimeError"


@pytest.mark.parametrize(
    ("conftest", "keys"),
    [
        ("os.getenv('MYLIB_TEST_DEVICE')", {"env": {"MYLIB_TEST_DEVICE": "{device}"}}),
        ("parser.addoption('--device', default=os.environ.get('DEVICE', 'cpu'))", {"env": {"DEVICE": "{device}"}}),
        ("parser.addoption('--torch-device')", {"env": {"PYTEST_ADDOPTS": "--torch-device={device}"}}),
        ("parser.addoption('--all-devices', action='store_true')", {}),
        ("os.getenv('CUDA_VISIBLE_DEVICES'), os.getenv('NUM_DEVICES'), os.getenv('GPU_DEVICE', 0)", {}),
        (GUARD.format("MYLIB_BACKENDS"), {"env": {"MYLIB_BACKENDS": "numpy,torch"}}),
        ("token = os.environ['HF_TOKEN']", {"pass-env": ["HF_TOKEN"]}),
        ("os.environ['SEED'] = '1'\nseed = os.environ['SEED']\nrank = os.environ['RANK']", {}),
        ("if 'SEED' in os.environ:\n    seed = os.environ['SEED']", {}),
    ],
)
def test_variables_that_the_tests_read(keys_for, conftest, keys):
    assert keys_for({"conftest.py": conftest}) == keys


def test_a_needed_variable_gets_the_value_that_ci_gives_it(keys_for):
    files = {"conftest.py": GUARD.format("MYLIB_MODE"), ".github/workflows/ci.yaml": "env:\n  MYLIB_MODE: 'quick'\n"}
    assert keys_for(files) == {"env": {"MYLIB_MODE": "quick"}}
