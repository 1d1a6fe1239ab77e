"""Each vendor's host.py, on stand-in system trees."""

import os

import pytest

from torchmatrix._vendors import VENDORS
from torchmatrix._vendors.model import EngineAbilities, Mount, NoDeviceError, Wheel

CUDA, ROCM, XPU = Wheel("cu132", "2.15.0"), Wheel("rocm7.2", "2.11.0"), Wheel("xpu", "2.15.0")
MISMATCH = "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 580.95"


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
        ("rocm", ROCM, lambda m: m.amd(90010, 90402), ["gfx90a", "gfx942"], {}),
        ("rocm", ROCM, lambda m: m.amd(110501), ["gfx1151"], {}),
        ("rocm", ROCM, lambda m: m.amd(110003, 110000), ["gfx1100"], {"ROCR_VISIBLE_DEVICES": "1"}),
        ("rocm", Wheel("rocm10.0", "2.15.0"), lambda m: m.amd(110003), ["gfx1103"], {}),
        ("rocm-wsl", ROCM, lambda m: m.wsl(), ["gfx1100"], {"HSA_ENABLE_DXG_DETECTION": "1"}),
        ("xpu", XPU, lambda m: m.intel("0x7d55").intel("0xe211", 129), ["bmg"], {}),
        ("xpu", XPU, lambda m: m.intel("0x7d55"), ["mtl-h"], {}),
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
        ("rocm", ROCM, lambda m: m.amd(), "offers none to this process"),
        ("cuda", CUDA, lambda m: m.nvidia("9.0").program("nvidia-smi", MISMATCH), "Reboot"),
        ("xpu", XPU, lambda m: m.wsl(), "WSL2"),
        ("cuda", CUDA, lambda m: m.nvidia("7.5", driver="470.256.02"), r"needs 580\. Update the driver\.$"),
        ("cuda", CUDA, lambda m: m.nvidia("3.7"), "sm_37.*an `image`"),
        ("rocm", ROCM, lambda m: m.amd(110003), "no kernels for gfx1103.*`rocm@2.15.0`.*GFX_VERSION=11.0.0"),
        ("rocm", ROCM, lambda m: m.amd(100306, 100301), "no kernels for gfx1031.*GFX_VERSION=10.3.0"),
        ("rocm", ROCM, lambda m: m.amd(100100), r"gfx1010\. You can run `rocm@2.15.0`, which has them\.$"),
        ("rocm", ROCM, lambda m: m.amd(80003), "gfx803. No shipped release has them"),
        ("rocm", Wheel("rocm10.0", "2.15.0"), lambda m: m.amd(90006), r"gfx906\. You can run `rocm@2.11.0`"),
        ("rocm-wsl", ROCM, lambda m: m.wsl(arch="gfx1103"), "`rocm-wsl@2.15.0`"),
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


@pytest.mark.parametrize("build", ["rocm10.0", "rocm7.2", "rocm7.1", "rocm6.4", ""])
@pytest.mark.parametrize("variables", [{}, {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}])
def test_an_integrated_amd_gpu_beside_a_card_gets_no_tests(machine, build, variables):
    hardware = VENDORS["rocm"].find(machine.amd(100306, 110000).survey(**variables), Wheel(build, "2.11.0"))
    assert [gpu.arch for gpu in hardware.gpus] == ["gfx1100"]
    assert hardware.env == {"ROCR_VISIBLE_DEVICES": "1", **variables}
    assert "gfx1036 gets no tests, since it is integrated." in hardware.notes[0]


def test_a_card_that_is_hidden_for_lack_of_kernels_is_told_its_release(machine):
    (note,) = VENDORS["rocm"].find(machine.amd(100301, 100301, 110000).survey(), ROCM).notes
    assert "gfx1031 gets no tests, since this torch has no kernels for it. You can run `rocm@2.15.0`" in note


@pytest.mark.parametrize(
    ("masks", "archs"),
    [
        ({"ROCR_VISIBLE_DEVICES": "0"}, ["gfx1036"]),
        ({"ROCR_VISIBLE_DEVICES": "2, 1", "HIP_VISIBLE_DEVICES": "1"}, ["gfx1100"]),
        ({"CUDA_VISIBLE_DEVICES": "2"}, ["gfx1201"]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-4b2c1a9f"}, ["gfx1036", "gfx1100", "gfx1201"]),
    ],
)
def test_the_callers_masks_choose_among_amd_gpus(machine, masks, archs):
    hardware = VENDORS["rocm"].find(machine.amd(100306, 110000, 120001).survey(**masks), Wheel("rocm10.0", "2.15.0"))
    assert ([gpu.arch for gpu in hardware.gpus], hardware.env) == (archs, masks)


def test_a_mask_that_leaves_only_a_gpu_with_no_kernels_is_refused(machine):
    with pytest.raises(NoDeviceError, match="no kernels for gfx1036"):
        VENDORS["rocm"].find(machine.amd(100306, 110000).survey(ROCR_VISIBLE_DEVICES="0"), ROCM)


@pytest.mark.parametrize(("device", "lacks_float64"), [("0x56a5", True), ("0x56c0", True), ("0xe211", False)])
def test_an_intel_gpu_with_no_float64_is_pointed_out(machine, device, lacks_float64):
    notes = VENDORS["xpu"].find(machine.intel(device).survey(), XPU).notes
    assert ("float64" in "".join(notes)) == lacks_float64


def nvidia_access(machine, **abilities):
    return VENDORS["cuda"].access(machine.nvidia("9.0").survey(), CUDA, EngineAbilities(**abilities))


def test_the_toolkits_hook_gets_the_nodes_named_so_that_systemd_keeps_them(machine):
    access = nvidia_access(machine, runtimes=["nvidia"])
    assert access.gpu_request
    assert set(access.nodes) == {"/dev/nvidia0", "/dev/nvidiactl", "/dev/nvidia-uvm"}
    with pytest.raises(NoDeviceError, match="Container Toolkit"):
        nvidia_access(machine, runtimes=["nvidia"], podman=True)


def test_cdi_is_used_for_nvidias_own_kind_of_device(machine):
    every_gpu = ["nvidia.com/gpu=all"]
    assert nvidia_access(machine, runtimes=["nvidia"], cdi_devices=every_gpu).cdi_devices == every_gpu
    machine.nvidia_libraries().file("var/run/cdi/k8s.json", '{"kind":"k8s.device-plugin.nvidia.com/gpu"}')
    assert not nvidia_access(machine, cdi=True, podman=True).cdi_devices
    machine.file("etc/cdi/nvidia.yaml", "kind: nvidia.com/gpu")
    assert nvidia_access(machine, cdi=True, podman=True).cdi_devices == every_gpu


def test_without_the_toolkit_the_64_bit_libcuda_is_mounted_under_both_names(machine):
    folder = "/usr/lib/x86_64-linux-gnu"
    assert set(nvidia_access(machine.nvidia_libraries()).mounts) == {
        Mount(f"{folder}/libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so"),
        Mount(f"{folder}/libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so.1"),
        Mount(f"{folder}/libnvidia-ml.so.1", "/usr/local/nvidia/lib64/libnvidia-ml.so.1"),
    }


def test_a_drivers_own_folder_is_mounted_whole(machine):
    whole_folder = Mount("/usr/local/nvidia", "/usr/local/nvidia")
    for_the_linker = Mount("/usr/local/nvidia/lib64/libcuda.so.1", "/usr/lib/libcuda.so")
    assert nvidia_access(machine.file("usr/local/nvidia/lib64/libcuda.so.1")).mounts == [whole_folder, for_the_linker]
    assert nvidia_access(machine.file("usr/local/nvidia/lib64/libcuda.so")).mounts == [whole_folder]
    assert nvidia_access(machine, driver_folder="/opt/driver").mounts == [Mount("/opt/driver", "/usr/local/nvidia")]


def test_wsl_mounts_the_distributions_librocdxg_only_for_wheels_without_one(machine):
    def mounted(wheel):
        access = VENDORS["rocm-wsl"].access(machine.wsl().survey(), wheel, EngineAbilities())
        return {mount.target for mount in access.mounts}

    assert mounted(ROCM) == {"/usr/lib/libdxcore.so", "/usr/lib/librocdxg.so"}
    assert mounted(Wheel("rocm7.14", "2.14.0")) == mounted(Wheel("rocm10.0", "2.15.0")) == {"/usr/lib/libdxcore.so"}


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
    assert (intel.nodes, intel.mounts) == (["/dev/dri/renderD129"], [Mount("/dev/dri/by-path", "/dev/dri/by-path")])


@pytest.mark.parametrize(
    ("vendor", "furnish", "closed_node"),
    [
        ("rocm", lambda m: m.amd(90402), "/dev/kfd"),
        ("rocm", lambda m: m.amd(90402), "/dev/dri/renderD128"),
        ("xpu", lambda m: m.intel("0xe211"), "/dev/dri/renderD128"),
        ("cuda", lambda m: m.nvidia("9.0"), "/dev/nvidiactl"),
    ],
)
def test_a_user_who_may_not_open_a_node_is_told_to_join_its_group(machine, monkeypatch, vendor, furnish, closed_node):
    surveyed = furnish(machine).survey()
    VENDORS[vendor].check_local_access(surveyed)
    monkeypatch.setattr(os, "access", lambda path, mode: not path.endswith(closed_node))  # root may open anything
    VENDORS["cpu"].check_local_access(surveyed)
    group = surveyed.device_nodes[closed_node].group
    with pytest.raises(NoDeviceError, match=rf"may not open {closed_node}.*gid {group}"):
        VENDORS[vendor].check_local_access(surveyed)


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
