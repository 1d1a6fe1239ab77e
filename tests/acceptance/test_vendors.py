"""A vendor is one folder and one stack entry: an invented one is added to a copy of the package."""

import json
import os
import shutil

import pytest

from support.command import REPOSITORY
from support.index import STAND_IN_TORCH

NAMES = r"""
from torchmatrix._vendors.vocabulary import Names, PasteSigns

NAMES = Names(
    toolkit="Anvil",
    device_words=["npu"],
    build_prefix="anvil",
    index_build=r"anvil\d+\.\d+",
    build_format="anvil{major}.{minor}",
    triton_packages=["triton-anvil"],
    failure_advice={"anvil is cold": "Heat the anvil."},
    paste=PasteSigns(build_labels=["anvil used to build pytorch"], driver_label="acme driver version"),
)
"""
HOST = """
from torchmatrix._vendors.acme.names import NAMES
from torchmatrix._vendors.model import Access, Gpu, Hardware, NoDeviceError, Vendor


def find(machine, wheel):
    gpus = [Gpu(name, "forge1") for name in machine.read("/sys/class/acme/*/model").values()]
    if not gpus or not machine.nodes("/dev/acme*"):
        raise NoDeviceError("no Acme NPU was found.")
    return Hardware(gpus)


VENDOR = Vendor(
    name="acme",
    device="npu",
    backend="acme",
    names=NAMES,
    find=find,
    access=lambda machine, wheel, engine: Access(machine.nodes("/dev/acme*")),
    survey="show_files sys/class/acme/*/model; show_nodes dev/acme*",
    mask_variables=["ACME_VISIBLE_DEVICES"],
)
"""
DEVICE = """
BACKEND = "acme"
FATAL_ERRORS = ("anvil is cracked",)
OUT_OF_MEMORY_ERRORS = ("anvil is full",)


def build_version(torch):
    return getattr(torch.version, "anvil", None) or ""


def architecture(properties):
    return f"forge{properties.major}"
"""
STACK = """
[acme]
vendor = "acme"
torch = "2.15.0"
python = "3.12"
base-image = "python:{python}-slim-bookworm"
build = "anvil2.1"
"""
TORCH_FOR_ACME = """
__version__ = "2.15.0+anvil2.1"
version.cuda = None
version.anvil = "2.1"
npu = cuda
"""


@pytest.fixture(scope="module")
def python_path(tmp_path_factory):
    """Copy the package, add the vendor to it, and put a torch that is built for the vendor beside it."""
    root = tmp_path_factory.mktemp("with-acme")
    for folder in ("harness", "docker", "suites"):
        shutil.copytree(REPOSITORY / folder, root / folder)
    vendor = root / "harness/torchmatrix/_vendors/acme"
    vendor.mkdir()
    for name, source in {"__init__.py": "", "names.py": NAMES, "host.py": HOST, "device.py": DEVICE}.items():
        (vendor / name).write_text(source)
    with (root / "docker/stacks.toml").open("a") as file:
        file.write(STACK)

    torch = shutil.copytree(STAND_IN_TORCH, root / "site/torch")
    with (torch / "__init__.py").open("a") as file:
        file.write(TORCH_FOR_ACME)
    return os.pathsep.join([str(root / "harness"), str(root / "site")])


@pytest.fixture
def acme_desk(desk, machine, python_path):
    machine.node("acme0").file("sys/class/acme/acme0/model", "Acme Roadrunner")
    desk.env["PYTHONPATH"] = python_path
    return desk


def test_list_shows_its_stack(acme_desk):
    stacks = {stack["id"]: stack for stack in json.loads(acme_desk("list", "--json").stdout)}
    assert (stacks["acme"]["vendor"], stacks["acme"]["build"]) == ("acme", "anvil2.1")


def test_doctor_finds_its_device(acme_desk, machine):
    finished = acme_desk("doctor", "acme")
    assert (finished.status, "Acme Roadrunner (forge1)" in finished.stdout) == (0, True), finished
    (machine.root / "dev/acme0").unlink()
    finished = acme_desk("doctor", "acme")
    assert (finished.status, "no Acme NPU was found" in finished.stdout) == (3, True), finished


def test_it_runs_and_the_report_blames_it(acme_desk):
    acme_desk.write("torchmatrix.toml", 'env = { STAND_IN_GPUS = "1" }')
    acme_desk.write(
        "test_it.py",
        """
        import os, pytest, torch

        @pytest.mark.parametrize("where", [os.environ["TORCHMATRIX_DEVICE"]])
        def test_forge(where):
            torch.ones(1, device=where)
            assert where == "cpu", "the anvil is cold"
        """,
    )
    finished = acme_desk("run", "cpu", "acme", "--runtime", "current")
    assert finished.status == 1, finished
    facts = finished.columns["acme"]["facts"]
    assert (facts["device"], facts["build"], facts["arch"]) == ("npu", "acme 2.1", "forge9")
    (row,) = finished.report["tests"]
    assert row["id"] == "test_it.py::test_forge[{device}]"
    assert (row["results"]["cpu"]["outcome"], row["results"]["acme"]["outcome"]) == ("passed", "failed")
    assert (row["verdict"]["kind"], "acme" in row["verdict"]["text"]) == ("vendor", True)
    assert "Heat the anvil." in finished.stdout


@pytest.mark.parametrize("torch", ["2.15.0+anvil2.1", "2.15.0"])
def test_repro_knows_it_by_its_build_tag_or_its_label(acme_desk, torch):
    one_line = (
        f"PyTorch version: {torch} Is debug build: False CUDA used to build PyTorch: None "
        "Anvil used to build PyTorch: 2.1.7 Acme driver version: 7.0 [pip3] triton==3.8.0 [pip3] triton-anvil==3.9.0"
    )
    reading = json.loads(acme_desk("repro", "-", "--dry-run", "--json", stdin=one_line).stdout)
    assert (reading["vendor"], reading["channel"], reading["index"]) == ("acme", "release", "anvil2.1")
    assert (reading["triton"]["name"], reading["driver"]) == ("triton-anvil", "7.0")
    assert reading["this_machine"]["gpus"] == ["Acme Roadrunner"]
    assert reading["parts"][0] == {"name": "torch", "status": "exact", "why": f"{torch}, from the anvil2.1 index"}
