"""One project on several stacks. The real uv resolves it against stand-ins for PyPI and the PyTorch index."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.index import Index
from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import discard
from torchmatrix._options.load import load
from torchmatrix._project import kept, layer
from torchmatrix._stacks import catalog
from torchmatrix._stacks.sources import Sources
from torchmatrix._stacks.target import Target

TOOLS = {"pytest": "9.0.0", "pytest-xdist": "3.8.0", "numpy": "2.4.6"}
CONFIG = """
stack.newer = { extends = "cpu", python = "3.14" }
axis.lib = { old = { deps = ["legacy"] }, new = {} }
"""


@pytest.fixture
def index(tmp_path):
    served = Index(tmp_path / "index")
    for name, version in TOOLS.items():
        served.wheel("simple", name, version)
    served.wheel("simple", "lib", "1.0")
    yield served
    served.close()


@pytest.fixture
def fit(index, write_file, working_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    write_file("torchmatrix.toml", CONFIG)
    sources = Sources(f"{index.url}/simple", f"{index.url}/whl", uv_cache=str(tmp_path / "uv"))

    def fit_to(reference, *requirements):
        stack = catalog.get(reference, load(working_folder))
        installed = {**TOOLS, "torch": stack.torch}
        vendor_index = ""
        if stack.index != "pypi":
            vendor_index = sources.url_of(stack.index)
            installed["torch"] += f"+{stack.build}"
        arguments = (requirements, installed, stack, Target(stack.python), vendor_index, sources, discard)
        return layer.fit(*arguments, project_root=working_folder)

    return fit_to


def versions(resolution):
    return {pin.name: pin.version for pin in resolution.pins}


@pytest.mark.parametrize("requirement", ["torchvision", "timm"])
@pytest.mark.parametrize("needs_torch", ["torch", "torch==2.15.0"], ids=["pypi-has-one", "pypi-has-none"])
def test_only_companions_come_from_the_vendors_index(index, fit, requirement, needs_torch):
    index.torch("whl/rocm7.2", "2.11.0+rocm7.2")
    index.wheel("whl/rocm7.2", "torchvision", "0.26.0+rocm7.2", ["torch==2.11.0"])
    index.wheel("simple", "torchvision", "0.29.0", [needs_torch])
    index.wheel("simple", "timm", "1.0", ["torchvision"])
    index.wheel("simple", "torchmetrics", "1.8.2")
    pins = {pin.name: (pin.version, pin.section) for pin in fit("rocm", requirement, "torchmetrics").pins}
    assert (pins["torchvision"], pins["torchmetrics"]) == (("0.26.0+rocm7.2", "vendor"), ("1.8.2", "tools"))


def test_pypis_companion_never_stands_in_for_the_vendors(index, fit):
    index.wheel("simple", "torchvision", "0.29.0")
    with pytest.raises(BuildError, match="torchvision"):
        fit("rocm", "torchvision")


def test_a_pin_on_a_build_is_taken_from_the_vendors_index(index, fit):
    index.wheel("whl/rocm7.2", "lib", "0.9+rocm7.2")
    assert versions(fit("rocm", "lib==0.9+rocm7.2")) == {"lib": "0.9+rocm7.2"}


def test_a_release_that_appears_between_two_stacks_waits_for_the_next_lock(index, fit, working_folder):
    fit("cuda", "lib")
    index.wheel("simple", "lib", "2.0")
    index.wheel("simple", "amdsmi", "1.0")
    assert versions(fit("rocm", "lib>=1", "amdsmi"))["lib"] == versions(fit("xpu", "lib"))["lib"] == "1.0"
    kept.forget_resolved(working_folder)
    assert versions(fit("xpu", "lib")) == versions(fit("cuda", "lib")) == {"lib": "2.0"}


def test_stacks_that_resolve_at_once_agree(index, fit):
    index.wheel("simple", "lib", "2.0", ["torch>=2.15"])
    with ThreadPoolExecutor() as pool:
        older, newer = pool.map(lambda reference: fit(reference, "lib"), ["cpu@2.11.0", "cpu"])
    assert versions(older) == versions(newer) or "torch>=2.15" in older.dependencies["lib"]


def test_what_forces_another_version_is_named_and_binds_no_other_stack(index, fit):
    index.wheel("simple", "helper", "1.0")
    index.wheel("simple", "helper", "2.0")
    index.wheel("simple", "lib", "1.5", ["helper<2"])
    index.wheel("simple", "lib", "2.0", ["torch>=2.15", "helper"])
    fit("cuda", "lib")
    forced = fit("cpu@2.11.0", "lib")
    assert versions(forced) == {"lib": "1.5", "helper": "1.0"}
    assert "2.0 depends on torch>=2.15" in forced.dependencies["lib"]
    assert "helper<2" in forced.dependencies["helper"]
    assert versions(fit("cpu@2.16.0", "lib")) == {"lib": "2.0", "helper": "2.0"}


def test_a_shipped_stacks_newer_python_brings_no_newer_version(index, fit):
    index.wheel("simple", "lib", "2.0", tag="cp312-cp312-manylinux_2_28_x86_64")
    resolution = fit("rocm", "lib", "torch")
    assert (versions(resolution), "torch" in resolution.dependencies) == ({"lib": "1.0"}, False)


def test_a_shared_version_is_not_compiled_where_another_has_a_wheel(index, fit):
    index.wheel("simple", "lib", "2.0", tag="cp311-cp311-manylinux_2_28_x86_64")
    index.sdist("simple", "lib", "2.0", "")
    index.wheel("simple", "lib", "3.0", tag="cp314-cp314-manylinux_2_28_x86_64")
    assert versions(fit("cpu", "lib")) == {"lib": "2.0"}
    newer = fit("newer", "lib")
    assert (versions(newer), "no wheel for Python 3.14" in newer.dependencies["lib"]) == ({"lib": "3.0"}, True)


def test_a_package_that_replaces_the_stacks_own_is_shared_too(index, fit):
    index.wheel("simple", "numpy", "1.26.3")
    fit("cuda", "numpy<2")
    index.wheel("simple", "numpy", "1.26.4")
    assert versions(fit("xpu", "numpy<2")) == {"numpy": "1.26.3"}


def test_neither_an_axis_value_nor_a_bound_holds_other_columns_back(index, fit):
    index.wheel("simple", "lib", "2.0")
    index.wheel("simple", "legacy", "1.0", ["lib<2"])
    assert versions(fit("cpu+lib@old", "lib", "legacy"))["lib"] == "1.0"
    assert fit("cuda+lib@new", "lib<2").dependencies["lib"] == "lib<2 is required"
    assert versions(fit("cpu+lib@new", "lib")) == {"lib": "2.0"}


def test_a_requirement_that_the_stack_meets_is_reported_as_the_stacks(fit):
    assert fit("cuda", "numpy", "torch").dependencies == {"numpy": "stack cuda comes with it"}
