"""Each vendor's host.py, on stand-in system trees."""

import os

import pytest

from torchmatrix._vendors import VENDORS
from torchmatrix._vendors.model import EngineAbilities, NoDeviceError, Wheel

CUDA, ROCM, XPU = Wheel("cu132", "2.15.0"), Wheel("rocm7.2", "2.11.0"), Wheel("xpu", "2.15.0")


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
    hardware = VENDORS[vendor].find(furnish(machine).survey(), wheel)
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
        VENDORS[vendor].find(furnish(machine).survey(), wheel)


def test_masks_and_overrides(machine):
    machine.nvidia("9.0").amd(110003)
    with pytest.raises(NoDeviceError, match="hides every GPU"):
        VENDORS["cuda"].find(machine.survey(CUDA_VISIBLE_DEVICES=""), CUDA)
    assert VENDORS["rocm"].find(machine.survey(HSA_OVERRIDE_GFX_VERSION="11.0.0"), ROCM).env == {
        "HSA_OVERRIDE_GFX_VERSION": "11.0.0"
    }
    assert VENDORS["rocm"].find(machine.survey(HSA_OVERRIDE_GFX_VERSION=""), Wheel()).env == {}


@pytest.mark.parametrize(
    ("device", "driver"), [("0x0bd5", "datacenter"), ("0x56c0", "datacenter"), ("0x56a5", "client")]
)
def test_the_intel_gpu_picks_the_driver(machine, device, driver):
    assert VENDORS["xpu"].find(machine.intel(device).survey(), XPU).build_args == {"XPU_DRIVER": driver}


def test_nvidia_is_passed_in_whichever_way_the_engine_has(machine):
    def access(**abilities):
        return VENDORS["cuda"].access(machine.survey(), CUDA, EngineAbilities(**abilities))

    machine.nvidia("9.0")
    assert access(runtimes=["nvidia"]).gpu_request
    with pytest.raises(NoDeviceError, match="Container Toolkit"):
        access(runtimes=["nvidia"], podman=True)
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
        return set(VENDORS["rocm-wsl"].access(machine.wsl().survey(), wheel, EngineAbilities()).mounts.values())

    assert mounted(ROCM) == {"/usr/lib/libdxcore.so", "/usr/lib/librocdxg.so"}
    assert mounted(Wheel("rocm10.0", "2.15.0")) == {"/usr/lib/libdxcore.so"}


def test_a_mask_of_uuids_narrows_the_nvidia_gpus_and_is_passed_on(machine):
    variables = {"CUDA_VISIBLE_DEVICES": "GPU-1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    hardware = VENDORS["cuda"].find(machine.nvidia("9.0", "8.6").survey(**variables), CUDA)
    assert ([gpu.arch for gpu in hardware.gpus], hardware.env) == (["sm_86"], variables)


def test_without_nvidia_smi_the_driver_is_read_from_the_kernel(machine):
    machine.node("nvidia0").file("proc/driver/nvidia/version", "NVRM version: x86_64 Kernel Module  580.65.06  Sun")
    assert VENDORS["cuda"].find(machine.survey(), CUDA).driver == "580.65.06"


@pytest.mark.parametrize(("release", "can_run"), [("2.10.0", True), ("2.11.0", False)])
def test_cuda_12_8_lost_volta_in_torch_2_11(machine, release, can_run):
    volta = machine.nvidia("7.0").survey()
    if can_run:
        assert VENDORS["cuda"].find(volta, Wheel("cu128", release)).gpus
    else:
        with pytest.raises(NoDeviceError, match="no kernels"):
            VENDORS["cuda"].find(volta, Wheel("cu128", release))


def test_a_mask_lets_an_unknown_intel_gpu_be_tried(machine):
    hardware = VENDORS["xpu"].find(machine.intel("0x7d45").survey(ZE_AFFINITY_MASK="0"), XPU)
    assert ([gpu.name for gpu in hardware.gpus], hardware.env) == (["Intel GPU"], {"ZE_AFFINITY_MASK": "0"})


def test_each_vendor_passes_in_only_its_own_render_nodes(machine):
    both = machine.amd(90402).intel("0xe211", 129).survey()
    assert VENDORS["rocm"].access(both, ROCM, EngineAbilities()).nodes == ["/dev/kfd", "/dev/dri/renderD128"]
    intel = VENDORS["xpu"].access(both, XPU, EngineAbilities())
    assert (intel.nodes, list(intel.mounts)) == (["/dev/dri/renderD129"], ["/dev/dri/by-path"])


def test_a_user_who_may_not_open_kfd_is_told_to_join_its_group(machine, monkeypatch):
    amd = machine.amd(90402).survey()
    VENDORS["rocm"].check_local_access(amd)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may open anything
    VENDORS["cuda"].check_local_access(amd)
    with pytest.raises(NoDeviceError, match=rf"may not open /dev/kfd.*gid {amd.groups['/dev/kfd']}"):
        VENDORS["rocm"].check_local_access(amd)


@pytest.mark.parametrize(
    ("vendor", "archs", "variable", "value"),
    [
        ("cuda", ["sm_86", "sm_120", "9.0a"], "TORCH_CUDA_ARCH_LIST", "8.6;12.0;9.0a"),
        ("rocm", ["gfx90a", "gfx942"], "PYTORCH_ROCM_ARCH", "gfx90a;gfx942"),
        ("xpu", ["pvc", "bmg"], "TORCH_XPU_ARCH_LIST", "pvc,bmg"),
    ],
)
def test_architectures_are_spelled_as_each_compiler_wants(vendor, archs, variable, value):
    assert VENDORS[vendor].arch_variables(archs)[variable] == value
