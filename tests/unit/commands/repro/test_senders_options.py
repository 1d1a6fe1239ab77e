import tomllib

import pytest

from support.command import REPOSITORY
from torchmatrix._commands.repro.senders_options import combine_configs, from_column
from torchmatrix._options.model import Options
from torchmatrix._results.storage.record import Invocation

EVERY_KEY = tomllib.loads((REPOSITORY / "tests/stored/interface-0.1.0/torchmatrix.toml").read_text())
ABOUT_TESTS = {"pytest-args", "install", "extras", "groups", "deps", "apt", "setup", "env"}
ABOUT_TESTS |= {"preload", "require-device-use"}


def test_a_senders_config_chooses_only_how_its_tests_run():
    assert set(combine_configs(Options(), Options.model_validate(EVERY_KEY))) == ABOUT_TESTS


def test_our_config_keeps_its_machine_and_gives_no_secret_to_their_code():
    ours = Options.model_validate({**EVERY_KEY, "trust": True})
    dropped = {"stacks", "stack", "suites", "include", "exclude", "known-failures", "pass-env"}
    assert set(combine_configs(ours, Options())) == set(EVERY_KEY) - ABOUT_TESTS - dropped


def test_a_column_sets_variables_only_with_trust():
    invocation = Invocation(host="ssh://theirs", runtime="venv", env={"A": "1"}, preload=False, hash_seed=5, workers=2)
    harmless = {"hash-seed": 5, "test-timeout": 600, "workers": 2, "targets": ["none"]}
    assert from_column(invocation, trust=False) == harmless
    assert from_column(invocation, trust=True) == {**harmless, "env": {"A": "1"}, "preload": False}


@pytest.mark.parametrize(("typed", "workers"), [(None, 0), (["workers"], 0), ([], None)])
def test_workers_that_were_not_set_stay_unset(typed, workers):
    assert from_column(Invocation(typed=typed), trust=False).get("workers") == workers
