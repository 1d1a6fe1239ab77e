import json

from support.command import REPOSITORY
from torchmatrix._run.invocation import invocation_of, selection_of
from torchmatrix._run.plan import plan_columns


def test_the_stored_keys_keep_the_types_of_format_1(workspace_of):
    released = json.loads((REPOSITORY / "tests/stored/format-1/columns/cuda/column.json").read_text(), parse_int=float)
    workspace = workspace_of("run cpu --runtime current --workers auto")
    (plan,) = plan_columns(workspace)
    today = {"invocation": invocation_of(plan, workspace, str), "selection": selection_of(workspace, str)}
    for part, record in today.items():
        stored = json.loads(record.model_dump_json(), parse_int=float)
        for key, value in released[part].items():
            assert isinstance(stored[key], type(value)), key


def test_secrets_are_masked(write_file, workspace_of):
    write_file("torchmatrix.toml", "env.URL = 'https://example.org/?key=hunter22'")
    workspace = workspace_of("run cpu --runtime current -- --key=hunter22")
    (plan,) = plan_columns(workspace)

    def mask(text):
        return text.replace("hunter22", "***")

    assert invocation_of(plan, workspace, mask).env == {"URL": "https://example.org/?key=***"}
    assert selection_of(workspace, mask).pytest_args == ["--key=***"]


def test_the_packages_that_the_user_named_are_stored_without_their_urls(write_file, workspace_of):
    write_file("old.txt", "NumPy<2\n# a comment")
    write_file("torchmatrix.toml", "deps = ['-r old.txt', 'six @ https://user:secret@example.org/six.zip']")
    workspace = workspace_of("run cpu --runtime current")
    (plan,) = plan_columns(workspace)
    assert invocation_of(plan, workspace, str).requested == {"numpy": "<2", "six": ""}
