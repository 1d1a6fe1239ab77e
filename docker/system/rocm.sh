# The ROCm wheels bring the runtime, but not these. With no unversioned libnuma.so, some hang on import.
. /opt/torchmatrix/network.sh

apt_install libatomic1 libquadmath0 libnuma-dev libdrm2 libdrm-amdgpu1 libelf1
