"""Finding GPUs in stand-in system trees."""

import pytest

from torchmatrix._vendors import VENDORS
from torchmatrix._vendors.machine import parse_survey, run_survey
from torchmatrix._vendors.model import EngineAbilities, NoDeviceError, Wheel

CUDA, ROCM, XPU = Wheel("cu132", "2.15.0"), Wheel("rocm7.2", "2.11.0"), Wheel("xpu", "2.15.0")


def survey(tree, **variables):
    return parse_survey(run_survey(["sh", "-s", str(tree.root)], "a stand-in"), variables)


@pytest.mark.parametrize(
    ("vendor", "wheel", "furnish", "archs", "env"),
    [
        ("cuda", CUDA, lambda m: m.nvidia("9.0", "12.0"), ["sm_90", "sm_120"], {}),
        ("cuda", CUDA, lambda m: m.nvidia("6.1", "8.6"), ["sm_86"], {"CUDA_VISIBLE_DEVICES": "GPU-1abc"}),
        ("cuda", Wheel("cu126", "2.11.0"), lambda m: m.nvidia("6.1", driver="535.1"), ["sm_61"], {}),
        (
            "cuda",
            CUDA,
            lambda m: m.file("proc/driver/nvidia/gpus/0000:03:00.0/information", "Model: \t X: 1"),
            [""],
            {},
        ),
        ("rocm", ROCM, lambda m: m.amd(90010, 90402, 110501), ["gfx90a", "gfx942", "gfx1151"], {}),
        ("rocm", ROCM, lambda m: m.amd(110003, 110000), ["gfx1100"], {"ROCR_VISIBLE_DEVICES": "1"}),
        ("rocm", Wheel("rocm10.0", "2.15.0"), lambda m: m.amd(110003), ["gfx1103"], {}),
        ("rocm-wsl", ROCM, lambda m: m.wsl(), ["gfx1100"], {"HSA_ENABLE_DXG_DETECTION": "1"}),
        ("xpu", XPU, lambda m: m.intel("0x4680").intel("0xe211", 129), ["bmg"], {}),
    ],
)
def test_gpus_are_found(machine, vendor, wheel, furnish, archs, env):
    hardware = VENDORS[vendor].find(survey(furnish(machine)), wheel)
    assert ([gpu.arch for gpu in hardware.gpus], hardware.env) == (archs, env)


@pytest.mark.parametrize(
    ("vendor", "wheel", "furnish", "reason"),
    [
        ("cuda", CUDA, lambda m: m.amd(90402), "no NVIDIA GPU"),
        ("cuda", CUDA, lambda m: m.pci("0x10de"), "driver is not loaded"),
        ("cuda", CUDA, lambda m: m.nvidia("9.0", driver="570.211.01"), "570.211.01 is too old .* needs 580"),
        ("cuda", CUDA, lambda m: m.nvidia("7.0"), "no kernels .*sm_70"),
        ("cuda", Wheel("cu126", "2.11.0"), lambda m: m.nvidia("12.0"), "newer build"),
        ("rocm", ROCM, lambda m: m.pci("0x1002", "0x120000"), "Load the amdgpu driver"),
        ("rocm", ROCM, lambda m: m.amd(110003), "no kernels for gfx1103"),
        ("rocm", ROCM, lambda m: m.wsl(), "rocm-wsl"),
        ("rocm-wsl", ROCM, lambda m: m.amd(110000), "not WSL2"),
        ("rocm-wsl", ROCM, lambda m: m.wsl(rocdxg=False), "librocdxg.so is absent"),
        ("rocm-wsl", ROCM, lambda m: m.wsl().program("rocminfo", "").nvidia("8.9"), "no AMD GPU"),
        ("xpu", XPU, lambda m: m.intel("0x7d45"), "8086:7d45 is not one"),
        ("xpu", XPU, lambda m: m.pci("0x8086", "0x060000"), "no Intel GPU"),
    ],
)
def test_each_refusal_has_its_reason(machine, vendor, wheel, furnish, reason):
    with pytest.raises(NoDeviceError, match=reason):
        VENDORS[vendor].find(survey(furnish(machine)), wheel)


def test_masks_and_overrides(machine):
    machine.nvidia("9.0").amd(110003)
    with pytest.raises(NoDeviceError, match="hides every GPU"):
        VENDORS["cuda"].find(survey(machine, CUDA_VISIBLE_DEVICES=""), CUDA)
    assert VENDORS["rocm"].find(survey(machine, HSA_OVERRIDE_GFX_VERSION="11.0.0"), ROCM).env == {
        "HSA_OVERRIDE_GFX_VERSION": "11.0.0"
    }
    assert VENDORS["rocm"].find(survey(machine, HSA_OVERRIDE_GFX_VERSION=""), Wheel()).env == {}


@pytest.mark.parametrize(
    ("device", "driver"), [("0x0bd5", "datacenter"), ("0x56c0", "datacenter"), ("0x56a5", "client")]
)
def test_the_intel_gpu_picks_the_driver(machine, device, driver):
    assert VENDORS["xpu"].find(survey(machine.intel(device)), XPU).build_args == {"XPU_DRIVER": driver}


def test_nvidia_is_passed_in_whichever_way_the_engine_has(machine):
    def access(**abilities):
        return VENDORS["cuda"].access(survey(machine), CUDA, EngineAbilities(**abilities))

    machine.nvidia("9.0")
    assert access(nvidia_runtime=True).gpu_request
    with pytest.raises(NoDeviceError, match="Container Toolkit"):
        access(nvidia_runtime=True, podman=True)
    machine.file("usr/lib/x86_64-linux-gnu/libcuda.so.1")
    assert access().mounts == {"/usr/lib/x86_64-linux-gnu/libcuda.so.1": "/usr/local/nvidia/lib64/libcuda.so.1"}
    machine.file("usr/local/nvidia/lib64/libcuda.so.1").file("etc/cdi/nvidia.yaml", "kind: nvidia.com/gpu")
    assert (access().mounts, set(access().nodes)) == (
        {"/usr/local/nvidia": "/usr/local/nvidia"},
        {"/dev/nvidia0", "/dev/nvidiactl", "/dev/nvidia-uvm"},
    )
    assert access(driver_folder="/opt/driver").mounts == {"/opt/driver": "/usr/local/nvidia"}
    assert access(cdi=True, podman=True).cdi_devices == ["nvidia.com/gpu=all"]


def test_wsl_mounts_the_distributions_librocdxg_only_for_wheels_without_one(machine):
    def mounted(wheel):
        return set(VENDORS["rocm-wsl"].access(survey(machine.wsl()), wheel, EngineAbilities()).mounts.values())

    assert mounted(ROCM) == {"/usr/lib/libdxcore.so", "/usr/lib/librocdxg.so"}
    assert mounted(Wheel("rocm10.0", "2.15.0")) == {"/usr/lib/libdxcore.so"}
