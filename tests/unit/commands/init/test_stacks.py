import pytest

ON_CPU = ["cpu@2.11.0", "cpu@2.15.0"]


def test_two_releases_with_no_gpu(proposal_for):
    assert proposal_for({}).values["stacks"] == ON_CPU


def test_a_gpu_gets_the_same_releases(proposal_for, machine):
    machine.nvidia("9.0")
    assert proposal_for({}).values["stacks"] == [*ON_CPU, "cuda@2.11.0", "cuda@2.15.0"]


@pytest.mark.parametrize(
    ("bound", "releases"),
    [(">=2.12", ["2.14.1", "2.15.0"]), ("<2.11", ["2.9.1", "2.10.0"]), ("==2.9.0", ["2.9.0"])],
)
def test_other_releases_come_from_the_index(proposal_for, index, monkeypatch, bound, releases):
    for version in ("2.9.0", "2.9.1", "2.10.0", "2.14.0", "2.14.1", "2.15.0", "2.16.0rc1"):
        index.torch("simple", version)
    monkeypatch.setenv("TORCHMATRIX_INDEX_URL", f"{index.url}/simple")
    proposal = proposal_for({"setup.py": f"setup(install_requires=['torch{bound}'])"})
    assert proposal.values["stacks"] == [f"cpu@{release}" for release in releases]


def test_an_index_that_does_not_answer_is_pointed_out(proposal_for, index, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_INDEX_URL", f"{index.url}/absent")
    proposal = proposal_for({"requirements.txt": "torch>=2.12"})
    assert proposal.values["stacks"] == ["cpu@2.15.0"]
    assert "could not be listed" in proposal.doubts[0]


def test_a_project_that_needs_a_newer_python_gets_it(keys_for):
    keys = keys_for({"pyproject.toml": "[project]\nname = 'mylib'\nrequires-python = '>=3.13'"})
    assert keys == {"stack": {"cpu": {"python": "3.13"}}}
