"""Which columns `--as`, `targets` and `--on-missing check` make, and what their jobs say."""

import shlex

import pytest

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._results.analysis import rerun
from torchmatrix._results.model import Column
from torchmatrix._results.storage import load
from torchmatrix._run import again, environment, jobs, main
from torchmatrix._run.column import ColumnRun
from torchmatrix._run.invocation import invocation_of
from torchmatrix._run.plan import plan_builds, plan_columns, plan_run
from torchmatrix._run.progress import ConsoleProgress, Display
from torchmatrix._runtimes.slurm.batch import sbatch_options
from torchmatrix._stacks import locks
from torchmatrix._stacks.lockfile import Lock, Pin

AXIS = "axis.fast = { off = {}, on = { env = { FAST = '1' } } }"


@pytest.fixture
def workspace_with(write_file, workspace_of):
    def make(arguments, config=""):
        write_file("torchmatrix.toml", f"runtime = 'venv'\n{config}")
        write_file("test_a.py", "def test_a(): pass")
        return workspace_of(f"run {arguments}")

    return make


@pytest.fixture
def ids(workspace_with):
    return lambda *arguments: " ".join(sorted(plan.id for plan in plan_run(workspace_with(*arguments))))


def resolved(plan, workspace):
    return environment.resolve(plan, workspace, ConsoleProgress(Display(), plan.id), may_build=False)


@pytest.mark.parametrize(
    ("arguments", "config", "expected"),
    [
        ("--as MI300X,t4,gfx942 --as sm_75", "", "cpu+gfx942 cpu+sm_75"),
        ("cuda rocm --as t4", "", "cuda+sm_75 rocm+sm_75"),
        ("cpu+t4 cpu@2.11.0+default", "", "cpu+sm_75 cpu@2.11.0+gfx942 cpu@2.11.0+sm_86"),
        ("cpu+t4 --torch 2.11,2.15", "", "cpu@2.11+sm_75 cpu@2.15+sm_75"),
        ("cpu+default --as mi300x", "", "cpu+gfx942"),
        ("cpu --as t4 --label mine", "", "mine"),
        ("cpu --as default --label mine", "", "mine+gfx942 mine+sm_86"),
        ("cpu --as t4", AXIS, "cpu+fast@off+sm_75 cpu+fast@on+sm_75"),
        ("cpu --as t4 --label mine", AXIS, "mine+fast@off mine+fast@on"),
        ("", "targets = ['t4']", "cpu+sm_75"),
        ("--as h100", "targets = ['t4']", "cpu+sm_90"),
        ("cpu --as none", "targets = ['t4']", "cpu"),
        ("cuda --device cpu", "targets = ['t4']", "cuda+cpu"),
        ("cpu --audit", "targets = ['t4']", "cpu"),
        ("cpu xpu", "targets = ['t4']", "cpu+sm_75 xpu"),
        ("cpu rocm", "stack.rocm.targets = ['mi300x']", "cpu rocm+gfx942"),
        ("--as t4", "stacks = ['cuda', 'xpu']", "cuda+sm_75"),
        ("--audit", "stacks = ['cpu', 'cpu+t4']", "cpu"),
        ("--as Mine", "target.mine = { extends = 't4' }", "cpu+mine"),
    ],
)
def test_ids(ids, arguments, config, expected):
    assert ids(arguments, config) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cuda --as t4 --device cpu", "`--device cpu` runs the tests on the CPU"),
        ("cuda+t4+cpu", "`--device cpu` runs the tests on the CPU"),
        ("cpu --as t4 --audit", "--audit checks values"),
        ("cpu xpu --as t4", "`xpu` cannot run as sm_75: the Triton of xpu needs its GPU"),
        ("cpu@2.8.0 --as t4", "torch 2.8.0 is too old"),
        ("cpu@2.15.0+cpu --as t4", "comes without Triton"),
        ("cpu+t4 --as h100", r"--as h100 leaves no column of `cpu\+sm_75`"),
        ("cpu+gfx924", "Did you mean `gfx942`"),
        ("cpu@2.11.0+gfx924", "Did you mean `gfx942`"),
        ("cpu --as none,t4", "`none` stands alone"),
    ],
)
def test_what_cannot_run_as_a_target_is_refused(ids, arguments, message):
    with pytest.raises(UsageError, match=message):
        ids(arguments)


def test_a_card_that_tests_do_not_see_is_pointed_out(ids, capsys):
    assert ids("--as h200,t4") == "cpu+sm_75 cpu+sm_90"
    (warning,) = capsys.readouterr().err.splitlines()
    assert "`h200` has the same limits for a kernel as NVIDIA H100" in warning


def test_a_host_that_is_named_after_its_card_stays_a_host(write_file, workspace_of, working_folder):
    write_file("torchmatrix.toml", f"host = ['unix://{working_folder}/h100.sock', 'unix://{working_folder}/b.sock']")
    assert [plan.id for plan in plan_columns(workspace_of("run cpu+h100 cpu+t4+b"))] == ["cpu+h100", "cpu+sm_75+b"]


@pytest.mark.parametrize("config", ["", AXIS, "targets = ['h100']"])
@pytest.mark.parametrize(
    "arguments", ["cuda@2.11.0+cu128 --as t4", "cpu@2.11 --as default", "cpu --as none", "rocm --on-missing check"]
)
def test_the_rerun_command_and_debug_give_the_column_again(workspace_with, workspace_of, arguments, config):
    workspace = workspace_with(arguments, config)
    for plan in plan_run(workspace):
        column = Column(plan.id, invocation=invocation_of(plan, workspace, str).model_dump())
        _, *words = shlex.split(rerun.command(column))
        for second in (workspace_of(shlex.join(words)), again.workspace_for(column, workspace_of("debug a b"))):
            (second_plan,) = plan_run(second)
            assert (second_plan.id, second_plan.target) == (plan.id, plan.target)


def test_a_real_column_stays_real_when_the_config_gains_targets(workspace_with):
    column = Column("cpu", invocation={"stack": "cpu", "targets": []})
    (plan,) = plan_columns(again.workspace_for(column, workspace_with("", "targets = ['t4']")))
    assert (plan.id, plan.target) == ("cpu", None)


def test_the_job_has_the_target_and_the_stacks_wheels_and_no_gpu(workspace_with, write_file):
    known = "[[failure]]\ntests = ['*']\nerror = 'e'\nreason = '{0}'\nvendors = ['{0}']\n"
    write_file("known-failures.toml", "".join(map(known.format, ["cpu", "cuda", "rocm"])))
    workspace = workspace_with("cuda --as mi300x", "env.WHERE = '{vendor} {device}'\npreload = true")
    (plan,) = plan_run(workspace)
    job = jobs.make(plan, workspace, resolved(plan, workspace))
    assert (job.target.arch, job.target.vendor, job.device, job.backend) == ("gfx942", "rocm", "cpu", "cuda")
    assert (job.env["WHERE"], job.options["preload"], job.mask_variables) == ("rocm cuda", False, ())
    assert [entry.reason for entry in job.known_failures] == ["rocm"]


def test_the_cpu_stack_keeps_its_triton(workspace_with, monkeypatch):
    small = locks.ChosenLock(Lock([Pin("torch", "2.15.0+cpu")]), "resolved")
    monkeypatch.setattr(locks, "small_cpu_lock", lambda *_: small)
    workspace = workspace_with("cpu cpu+t4")
    for plans in (plan_run(workspace), plan_builds(workspace)):
        locked = [resolved(plan, workspace).recipe.chosen.lock.versions for plan in plans]
        assert ["triton" in versions for versions in locked] == [False, True]


def test_a_lock_without_triton_is_refused_before_any_build(workspace_with, write_file):
    write_file("bare.txt", Lock([Pin("torch", "2.15.0", ["0" * 64])]).render())
    workspace = workspace_with("cpu --as t4", "stack.cpu.lock = 'bare.txt'")
    with pytest.raises(BuildError, match="a target needs Triton, and the project lock of stack `cpu` has none"):
        resolved(*plan_run(workspace), workspace)


def test_a_cluster_is_asked_for_no_gpu(workspace_with, tmp_path):
    (plan,) = plan_run(workspace_with("cuda --as t4", "slurm.gres = 'gpu:h100:1'"))
    assert not [option for option in sbatch_options(plan.stack, tmp_path, 1) if "gres" in option]


@pytest.mark.parametrize(
    ("arguments", "config", "expected"),
    [
        ("cpu cuda rocm xpu", "", "cpu cuda+sm_86 rocm+gfx942 xpu+cpu"),
        ("cuda rocm-wsl", "target-groups.default = ['t4', 'h100']", "cuda+sm_75 cuda+sm_90 rocm-wsl+gfx942"),
        ("cuda cuda+sm_86 cuda@2.8.0", "", "cuda+sm_86 cuda@2.8.0+cpu"),
        ("cuda --audit", "", "cuda+cpu"),
        ("cuda --label mine", "", "mine"),
    ],
)
def test_on_missing_check(ids, arguments, config, expected):
    assert ids(f"{arguments} --on-missing check", config) == expected


def test_only_run_puts_a_target_in_the_place_of_a_gpu(workspace_with):
    (plan,) = plan_columns(workspace_with("cuda", "on-missing = 'check'"))
    assert (plan.id, plan.can_run) == ("cuda", False)


def test_a_stand_in_replaces_the_not_run_column_and_answers_for_it(workspace_with, monkeypatch):
    monkeypatch.setattr(ColumnRun, "_build_and_run", lambda *_: None)
    summary = main.run(workspace_with("cuda xpu"))
    assert "`--on-missing check` needs no GPU: it checks" in summary.columns["cuda"][0].reasons[0]
    assert "runs this stack's tests on the CPU" in summary.columns["xpu"][0].reasons[0]
    main.run(workspace_with("cuda --on-missing check"))
    columns = load.load(["results"], expected=["cuda", "rocm"])
    assert [column.id for column in columns] == ["cuda+sm_86", "xpu", "rocm"]
