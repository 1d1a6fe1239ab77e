from dataclasses import replace

from torchmatrix._commands.dry_run import dry_run
from torchmatrix._protocol.job import LocalPackage
from torchmatrix._run import environment


def test_local_packages_are_listed(write_file, workspace_of, monkeypatch, capsys):
    write_file("test_a.py", "def test_a(): pass")
    packages = [LocalPackage("../sibling", "local/sibling"), LocalPackage("plugin", "project/plugin")]
    resolve = environment.resolve
    monkeypatch.setattr(
        environment, "resolve", lambda *args, **kwargs: replace(resolve(*args, **kwargs), local_packages=packages)
    )
    dry_run(workspace_of("run cpu --runtime current --dry-run"))
    assert "local    ../sibling, plugin" in capsys.readouterr().out
