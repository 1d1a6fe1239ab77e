import pytest

from torchmatrix._base.errors import UsageError
from torchmatrix._options.load import load
from torchmatrix._vendors import VENDORS
from torchmatrix._vendors.targets import Targets, has_targets


@pytest.fixture
def targets_with(write_file, working_folder):
    def read(config=""):
        write_file("torchmatrix.toml", config)
        return Targets(load(working_folder).values)

    return read


def names(targets):
    return " ".join(target.name for target in targets)


def test_the_limits_of_each_shipped_target(targets_with):
    limits = {}
    for target in targets_with().all:
        gpu = target.gpu
        limits[gpu.arch] = (gpu.vendor, gpu.capability, gpu.warp_size, gpu.shared_bytes // 1024, gpu.processors)
    assert limits == {
        "sm_75": ("cuda", (7, 5), 32, 64, 40),
        "sm_80": ("cuda", (8, 0), 32, 163, 108),
        "sm_86": ("cuda", (8, 6), 32, 99, 72),
        "sm_89": ("cuda", (8, 9), 32, 99, 58),
        "sm_90": ("cuda", (9, 0), 32, 227, 132),
        "sm_100": ("cuda", (10, 0), 32, 227, 148),
        "sm_120": ("cuda", (12, 0), 32, 99, 170),
        "gfx90a": ("rocm", (9, 0), 64, 64, 104),
        "gfx942": ("rocm", (9, 4), 64, 64, 304),
        "gfx950": ("rocm", (9, 5), 64, 160, 256),
        "gfx1100": ("rocm", (11, 0), 32, 64, 48),
        "gfx1201": ("rocm", (12, 0), 32, 64, 32),
    }


def test_no_word_names_two_things(targets_with):
    words = targets_with().words()
    assert len(words) == len(set(words))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("SM_86,sm86,A10,sm-86", "sm_86"),
        ("MI300X,T4,RTX 5090,rx-9070-xt", "gfx942 sm_75 sm_120 gfx1201"),
        ("gfx942,Default", "gfx942 sm_86"),
        ("AMD", "gfx90a gfx942 gfx950 gfx1100 gfx1201"),
    ],
)
def test_spellings_and_repeats(targets_with, words, expected):
    assert names(targets_with().named(words.split(","))) == expected


@pytest.mark.parametrize(
    ("word", "hint"),
    [
        ("mi300", "Did you mean `mi300[ax]`"),
        ("gfx924", "Did you mean `gfx942`"),
        ("zzz", "The choices are: .*gfx942.*spread"),
        ("cpu", "--device cpu"),
        ("xpu", "--device cpu"),
        ("none", "stands alone"),
    ],
)
def test_a_word_that_is_no_target(targets_with, word, hint):
    with pytest.raises(UsageError, match=f"there is no target `{word}`. .*{hint}"):
        targets_with().named(["t4", word])


def test_a_projects_groups_hold_targets_and_other_groups(targets_with):
    targets = targets_with('target-groups = { fleet = ["old", "mi300x"], old = ["T4"], Spread = ["h100"] }')
    assert names(targets.named(["FLEET", "spread"])) == "sm_75 gfx942 sm_90"


def test_each_vendor_keeps_a_default_unless_the_project_names_one(targets_with):
    targets = targets_with('target-groups.default = ["t4", "h100"]')
    defaults = {name: names(targets.defaults_of(vendor)) for name, vendor in VENDORS.items()}
    assert defaults == {"cpu": "", "cuda": "sm_75 sm_90", "rocm": "gfx942", "rocm-wsl": "gfx942", "xpu": ""}
    assert [name for name, vendor in VENDORS.items() if not has_targets(vendor)] == ["xpu"]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ('rtx3090 = { extends = "a10", card = "Ours", processors = 82 }', ("sm_86", "Ours", (8, 6), 82)),
        ('sm_87 = { extends = "sm_80" }', ("sm_87", "sm_87", (8, 7), 108)),
        ('halo = { extends = "gfx1100", arch = "gfx1151" }', ("gfx1151", "halo", (11, 5), 48)),
        ('gfx908 = { extends = "mi250" }', ("gfx908", "gfx908", (9, 0), 104)),
    ],
)
def test_a_projects_own_target(targets_with, table, expected):
    (target,) = targets_with(f"target.{table}").named([table.split()[0]])
    assert (target.gpu.arch, target.gpu.card, target.gpu.capability, target.gpu.processors) == expected


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('target.SM86 = { extends = "t4" }', "`target.SM86`: that name is taken"),
        ('target.all = { extends = "t4" }', "that name is taken"),
        ('target.a = { extends = "sm_76" }', "extends `sm_76`, which is no target. Did you mean"),
        ('target.gfx1151 = { extends = "t4" }', "another vendor's"),
        ('target.a = { extends = "t4", arch = "8.7" }', "is not an architecture such as"),
        ('target.a = { extends = "t4", shared_bytes = 1 }', "Did you mean `shared-bytes`"),
        ("target.a = { processors = 1 }", r"`target.a.extends`: Field required"),
        ('target-groups.t4 = ["h100"]', "that name is taken"),
        ('target-groups.a = ["h10"]', "`target-groups.a`: there is no target `h10`"),
        ('target-groups = { a = ["b"], b = ["a"] }', "a -> b -> a hold each other"),
    ],
)
def test_a_mistake_in_the_config(targets_with, config, message):
    with pytest.raises(UsageError, match=message):
        targets_with(config)
