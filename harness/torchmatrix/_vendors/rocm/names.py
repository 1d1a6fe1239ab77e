"""What AMD's builds, packages, devices and errors are called."""

from torchmatrix._vendors.vocabulary import KERNEL_FAULT, NO_KERNELS, OUT_OF_MEMORY, Names, PasteSigns

NAMES = Names(
    toolkit="ROCm",
    device_words=["rocm", "hip"],
    build_prefix="rocm",
    # Only a few old folders have three numbers. Any other such tag is on a wheel from AMD's own site.
    index_build=r"rocm(\d+\.\d+|4\.0\.1|4\.3\.1|4\.5\.2|5\.1\.1|5\.4\.2|6\.2\.4)",
    package_build=r"rocm[\d.]+$",
    build_format="rocm{major}.{minor}",
    triton_packages=["triton-rocm", "pytorch-triton-rocm"],
    torch_libraries=["rocm(-sdk-.*)?", "amd-torch-.*"],
    # The meta package is told a target, so that its build does not look for a GPU.
    sdist_packages=["rocm"],
    sdist_variables={"ROCM_SDK_TARGET_FAMILY": "gfx1100"},
    has_xformers=True,
    failure_advice={
        "invalid device function": NO_KERNELS,
        "HIP out of memory": OUT_OF_MEMORY,
        "Memory access fault": KERNEL_FAULT,
    },
    paste=PasteSigns(
        build_labels=["rocm used to build pytorch", "rocm sdk used to build pytorch", "hip used to build pytorch"],
        other_labels=["hip runtime version", "miopen runtime version"],
        gpu_name_starts=[r"(AMD )?(Radeon |Instinct |RX \d|MI\d)"],
        gpu_name_ends=[r"\(gfx", "NoGCNArch"],
        hints=["amd ", "radeon", r"\b(rx \d{4}|mi\d{3})", "triton-rocm", "rocm-sdk"],
    ),
)
