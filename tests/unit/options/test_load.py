from pathlib import Path

import pytest

from torchmatrix._base.errors import UsageError
from torchmatrix._options.load import load
from torchmatrix._stacks import catalog


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_win_over_variables_over_the_stack_over_the_file(working_folder, monkeypatch, encoding):
    text = (
        "retries = 1\r\nworkers = 1\r\nhash-seed = 1\r\nenv = {A = '1'}\r\n\r\n"
        "[stack.cuda]\r\nretries = 2\r\nworkers = 2\r\nhash-seed = 2\r\nenv = {B = '2'}"
    )
    (working_folder / "torchmatrix.toml").write_bytes(text.encode(encoding))
    monkeypatch.setenv("TORCHMATRIX_RETRIES", "3")
    monkeypatch.setenv("TORCHMATRIX_WORKERS", "3")
    options = catalog.get("cuda", load(working_folder, flags={"retries": "4"})).settings
    assert (options.retries, options.workers, options.hash_seed, options.env) == (4, 3, 2, {"A": "1", "B": "2"})


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            "[tool.torchmatrix]\n# pytest_args\npytest_args = []",
            "pyproject.toml:3: unknown key `pytest_args`. Did you mean `pytest-args`?",
        ),
        (
            "[tool.torchmatrix.stack.rocm.slurm]\npartiton = 'a'",
            ":2: unknown key `stack.rocm.slurm.partiton`. Did you mean `partition`?",
        ),
        ("[tool.torchmatrix]\ncold = true", "unknown key `cold`"),
        ("[tool.torchmatrix.stack.rocm]\nout = 'a'", "unknown key `stack.rocm.out`"),
        ("[tool.torchmatrix]\ndeps = 'scipy'", ":2: `deps`: Input should be a valid list"),
        ("[tool.torchmatrix]\nworkers = true", "neither `auto` nor a whole number"),
        ("[tool.torchmatrix]\ninclude = ['../secrets']", "inside the project"),
        ("[tool.torchmatrix.stack.a]\npython = '3.12'", "needs `extends`"),
        ("[tool.torchmatrix.stack]\na.extends = 'b'\nb.extends = 'a'", "extend each other"),
        ("tool.torchmatrix = 1", "must be a table"),
        ("[tool.torchmatrix", "not valid TOML"),
        pytest.param("a = " + "[" * 5000, "pyproject.toml", id="deep"),
    ],
)
def test_bad_config_is_located_in_one_line(working_folder, write_file, config, message):
    write_file("pyproject.toml", config)
    with pytest.raises(UsageError) as caught:
        catalog.get("a", load(working_folder))
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_two_config_files_are_an_error(working_folder, write_file):
    write_file("pyproject.toml", "[tool.torchmatrix]")
    write_file("torchmatrix.toml")
    with pytest.raises(UsageError, match="Keep one"):
        load(working_folder)


def test_a_bad_variable_is_named(working_folder, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_RETRIES", "often")
    with pytest.raises(UsageError, match=r"TORCHMATRIX_RETRIES: .* not `often`"):
        load(working_folder)


@pytest.mark.parametrize(("text", "workers"), [("", None), ("auto", "auto"), ("0", "auto"), ("3", 3)])
def test_workers(working_folder, monkeypatch, text, workers):
    monkeypatch.setenv("TORCHMATRIX_WORKERS", text)
    assert load(working_folder).settings([]).workers == workers


@pytest.mark.parametrize(
    ("config", "seconds"),
    [("test-timeout = 5", 30), ("import-timeout = 5", 5), ("[stack.cpu]\ntest-timeout = 900", 900)],
)
def test_the_import_timeout_follows_the_stacks_test_timeout(working_folder, write_file, config, seconds):
    write_file("torchmatrix.toml", config)
    assert catalog.get("cpu", load(working_folder)).settings.import_timeout == seconds


PATH_KEYS = {
    "known-failures": lambda config: config.path("known-failures"),
    "locks": lambda config: config.path("locks"),
    "out": lambda config: config.path("out"),
    "ca-bundle": lambda config: config.path("ca-bundle"),
    "slurm.sif": lambda config: Path(config.values.slurm.sif),
    "stack.cpu.slurm.sif": lambda config: Path(config.values.stack["cpu"].slurm.sif),
    "stack.cpu.lock": lambda config: Path(config.values.stack["cpu"].lock),
}


@pytest.mark.parametrize("key", PATH_KEYS)
@pytest.mark.parametrize(
    ("existing", "chosen", "warnings"),
    [(["ci/it"], "ci/it", 0), (["it"], "it", 1), (["ci/it", "it"], "ci/it", 1), ([], "ci/it", 1)],
)
def test_a_path_starts_at_its_config_and_never_moves_silently(
    working_folder, write_file, key, existing, chosen, warnings
):
    write_file("ci/tm.toml", f"{key} = 'it'")
    for name in existing:
        write_file(name)
    config = load(working_folder, Path("ci/tm.toml"))
    assert PATH_KEYS[key](config) == working_folder / chosen
    assert len(config.warnings) == warnings


def test_default_paths_lie_in_the_project(working_folder, write_file):
    config = load(working_folder / "lib", write_file("ci/tm.toml"))
    paths = [config.path(key) for key in ("out", "locks", "known-failures")]
    assert paths == [working_folder / "lib" / name for name in ("results", "torchmatrix-locks", "known-failures.toml")]


def test_flags_and_variables_start_at_the_working_folder(working_folder, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    monkeypatch.setenv("TORCHMATRIX_CA_BUNDLE", "~/ca.pem")
    config = load(working_folder / "lib", flags={"out": "here"})
    assert (config.path("out"), config.path("ca-bundle")) == (working_folder / "here", Path("/home/someone/ca.pem"))
