# As ROCm on Linux. libdxcore.so and librocdxg.so belong to the Windows driver and the distribution, so they are
# mounted into /usr/lib at run time, and HSA_ENABLE_DXG_DETECTION=1 is set then.
. /opt/torchmatrix/system/rocm.sh

install -d /usr/share/rocdxg
