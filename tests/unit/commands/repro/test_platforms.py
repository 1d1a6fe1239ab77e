import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._commands.repro import paste
from torchmatrix._commands.repro.platforms import Platform, parts_on
from torchmatrix._commands.repro.proposal import EXACT, GUESSED, OUT_OF_REACH, Part
from torchmatrix._commands.repro.sent import Sent
from torchmatrix._stacks.lockfile import Lock

OURS = Platform.parse("linux-x86_64")
PARTS = [Part("torch", EXACT, "2.9.1"), Part("python", EXACT, "3.12")]


@given(st.sampled_from([None, "linux", "wsl2", "windows", "macos"]), st.sampled_from([None, "x86_64", "aarch64"]))
def test_nothing_is_exact_on_another_system_or_processor(system, processor):
    statuses = {part.name: part.status for part in parts_on(PARTS, Platform(system, processor), OURS)}
    assert (statuses.get("os") == OUT_OF_REACH) == (system in ("windows", "macos"))
    assert (statuses.get("os") == GUESSED) == (system is None and processor != "aarch64")
    assert (statuses.get("processor") == OUT_OF_REACH) == (processor == "aarch64")
    assert (EXACT in statuses.values()) == (OUT_OF_REACH not in statuses.values())


@pytest.mark.parametrize(
    ("text", "system", "processor"),
    [
        ("OS: Ubuntu 24.04 (aarch64)\n[pip3] torch==2.9.1", "linux", "aarch64"),
        ("Architecture: aarch64\n[pip3] torch==2.9.1", None, "aarch64"),
        ("GPU 0: NVIDIA GH200 480GB\nPyTorch: 2.9.1\nsglang: 0.5.0", None, "aarch64"),
        ("torch @ file:///C:/torch-2.9.1-cp312-cp312-win_amd64.whl", "windows", "x86_64"),
        ("Total VRAM 1 MB\npytorch version: 2.9.1\nDevice: mps", "macos", None),
        ("appnope==0.1.4\ntorch==2.9.1", "macos", None),
        ('File "/Users/me/a.py", line 1\ntorch==2.9.1', "macos", None),
        ("pyreadline3==3.5.4\ntorch==2.9.1+cu128", "windows", None),
        ("/usr/lib/aarch64-linux-gnu/libcudnn.so.9\n[pip3] torch==2.9.1", "linux", "aarch64"),
        ("torch @ file:///torch-2.9.1-cp312-cp312-manylinux_2_28_x86_64.whl", "linux", "x86_64"),
    ],
)
def test_the_platform_of_a_paste(text, system, processor):
    assert Sent(paste.read(text)).platform == Platform(system, processor)


def test_the_platform_of_a_column_is_its_locks():
    sent = Sent(paste.read("torch==2.9.1"), lock=Lock([], {"platform": "darwin-arm64"}))
    assert sent.platform == Platform("macos", "aarch64")
