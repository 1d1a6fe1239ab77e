from torchmatrix._cli.main import main
from torchmatrix._project import kept
from torchmatrix._stacks.lockfile import Pin


def test_only_this_project_is_resolved_anew(working_folder, write_file):
    write_file("torchmatrix.toml", "stack.ready = { vendor = 'cpu', image = 'torch:latest' }")
    other_project = working_folder.with_name("other")
    pins = [Pin("six", "1.16.0")]
    for project in (working_folder, other_project):
        kept.save(project, "key", pins)
    assert main(["lock", "ready"]) == 0
    assert kept.load(working_folder, "key") is None
    assert [pin.version for pin in kept.load(other_project, "key")] == ["1.16.0"]
