import pytest

from support.command import REPOSITORY
from torchmatrix._agent.job_folder import JobError
from torchmatrix._agent.processes import network

UBUNTUS_SWITCH = "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"


def test_a_refused_namespace_names_ubuntus_switch(monkeypatch):
    def refuse():
        raise PermissionError

    monkeypatch.setattr(network, "_enter_new_namespace", refuse)
    with pytest.raises(JobError, match=UBUNTUS_SWITCH):
        network.cut_off()


def test_the_projects_workflow_allows_namespaces_before_it_tests():
    before_the_tests = (REPOSITORY / ".github/workflows/ci.yml").read_text().partition("nox -s")[0]
    assert UBUNTUS_SWITCH in before_the_tests
