"""What NVIDIA's builds, packages, devices and errors are called."""

import re

from torchmatrix._vendors.vocabulary import KERNEL_FAULT, NO_KERNELS, OUT_OF_MEMORY, Names, PasteSigns, ReadyImage


def _ngc_image(torch_version: str) -> ReadyImage | None:
    """Return the NGC image that a version such as 2.7.0a0+7c8ec84dab.nv25.03 comes from."""
    match = re.search(r"\bnv(?P<year>\d\d)\.(?P<month>\d{1,2})\b", torch_version)
    if not match:
        return None
    return ReadyImage("NVIDIA", f"nvcr.io/nvidia/pytorch:{match['year']}.{int(match['month']):02}-py3")


NAMES = Names(
    toolkit="CUDA",
    device_words=["cuda"],
    build_prefix=r"cu\d",
    index_build=r"cu\d{2,3}",
    package_build=r"cu\d+$",
    build_format="cu{major}{minor}",
    is_on_pypi=True,
    untagged_build_packages="nvidia-",
    torch_libraries=["nvidia-.*(?<!-ml-py)", "cuda-toolkit"],
    has_xformers=True,
    failure_advice={
        "driver on your system is too old|driver version is insufficient|unsupported PTX": (
            "The driver is older than this torch build needs. Update it, or pick an older build."
        ),
        "no kernel image is available|invalid device function": NO_KERNELS,
        "out of memory": OUT_OF_MEMORY,
        "device-side assert|illegal memory access": KERNEL_FAULT,
        r"libcuda\.so cannot found|libcudart\.so\.\d+: cannot open": (
            "A CUDA library is not on the linker's path. Run `torchmatrix doctor`."
        ),
    },
    setup_advice={
        "could not select device driver|unresolvable CDI": (
            "Install the NVIDIA Container Toolkit, or set `nvidia-driver-dir`."
        ),
    },
    paste=PasteSigns(
        build_labels=["cuda used to build pytorch"],
        driver_label="nvidia driver version",
        whole_report_labels=["cuda used to build pytorch", "is cuda available"],
        other_labels=["cudnn version", "cuda runtime version", "cuda_module_loading set to"],
        empty_values=["no cuda"],
        gpu_name_starts=[r"(NVIDIA )?(GeForce )?([RG]TX |Tesla |G?[ABHV][123]00|GB10)"],
        gpu_name_ends=[r"\(UUID"],
        conda_build=r"cuda(?P<major>\d+)\.?(?P<minor>\d)(?!\d)",
        toolkit_packages=["nvidia-cuda-runtime", "nvidia-cuda-runtime-cu12"],
        ready_image=_ngc_image,
    ),
)
