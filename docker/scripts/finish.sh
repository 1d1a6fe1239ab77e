# Lets the dynamic linker find libraries that wheels ship, but that nothing in those wheels points at.
set -eu
site=$(echo /opt/venv/lib/python*/site-packages)

# xformers links CUDA 12's runtime, whichever CUDA torch was built for.
if [ -d "$site/nvidia/cuda_runtime/lib" ]; then
  echo "$site/nvidia/cuda_runtime/lib" >/etc/ld.so.conf.d/torchmatrix.conf
fi
# From ROCm 7.14 the wheels bring librocdxg.so.1 for WSL2, and the runtime opens librocdxg.so.
if [ -e "$site/_rocm_sdk_core/lib/librocdxg.so.1" ]; then
  ln -sf librocdxg.so.1 "$site/_rocm_sdk_core/lib/librocdxg.so"
  ln -sf "$site/_rocm_sdk_core/lib/librocdxg.so.1" /usr/lib/librocdxg.so
fi
ldconfig
