# Prints what the vendor modules need to know of a machine. It is plain sh so that it also runs over ssh.
# $1 is the root to look under.
cd "${1:-/}" || exit 1
echo '[files]'
grep -sH '' proc/sys/kernel/osrelease sys/module/nvidia/version sys/module/amdgpu/version \
  proc/driver/nvidia/version proc/driver/nvidia/gpus/*/information \
  sys/bus/pci/devices/*/class sys/bus/pci/devices/*/vendor sys/bus/pci/devices/*/device \
  sys/class/kfd/kfd/topology/nodes/*/properties sys/class/drm/renderD*/device/vendor \
  sys/class/drm/renderD*/device/device sys/class/drm/renderD*/device/product_name
echo '[nodes]'
stat -L -c '%n:%g' dev/nvidia[0-9]* dev/nvidiactl dev/nvidia-uvm dev/nvidia-uvm-tools dev/kfd dev/dxg \
  dev/dri/renderD* 2>/dev/null
echo '[paths]'
ls -d usr/bin/nvidia-container-runtime-hook usr/local/bin/nvidia-container-runtime-hook dev/dri/by-path \
  usr/local/nvidia/lib64/libcuda.so.1 home/kubernetes/bin/nvidia/lib64/libcuda.so.1 \
  usr/lib/wsl/lib/libcuda.so.1 usr/lib/wsl/lib/libdxcore.so opt/rocm/lib/librocdxg.so \
  opt/rocm/share/rocdxg/dids.conf 2>/dev/null
for folder in usr/lib/*-linux-gnu usr/lib64; do
  ls -d "$folder"/libcuda.so.1 "$folder"/libnvidia-ml.so.1 "$folder"/libnvidia-ptxjitcompiler.so.1 \
    "$folder"/libnvidia-nvvm.so.4 "$folder"/libnvidia-gpucomp.so.* 2>/dev/null
done
echo '[cdi]'
grep -sl 'nvidia.com/gpu' etc/cdi/* var/run/cdi/*
echo '[machine]'
uname -m
[ "$PWD" = / ] && PATH="$PATH:/usr/local/nvidia/bin:/usr/lib/wsl/lib:/opt/rocm/bin" || PATH="$PWD/usr/bin:$PATH"
echo '[nvidia-smi]'
nvidia-smi --query-gpu=name,compute_cap,driver_version,uuid --format=csv,noheader 2>/dev/null
echo '[rocminfo]'
[ -e dev/dxg ] && HSA_ENABLE_DXG_DETECTION=1 rocminfo 2>/dev/null | grep -E '^ *(Marketing )?Name:'
exit 0
