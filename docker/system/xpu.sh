# The XPU wheels bring SYCL and MKL, but not the driver. oneAPI stays out, since its compiler would win over theirs.
# XPU_DRIVER is `datacenter` (Max and Flex: the LTS2 stream) or `client` (Arc and Core Ultra: Intel's PPA).
# INTEL_APT_URL and INTEL_KEY_URL name a mirror.
. /opt/torchmatrix/network.sh
. /etc/os-release

case "$XPU_DRIVER" in
  datacenter)
    source="${INTEL_APT_URL:-https://repositories.intel.com/gpu/ubuntu} $VERSION_CODENAME/lts/2523 unified"
    key=https://repositories.intel.com/gpu/intel-graphics.key
    ;;
  client)
    source="${INTEL_APT_URL:-https://ppa.launchpadcontent.net/kobuk-team/intel-graphics/ubuntu} $VERSION_CODENAME main"
    key='https://keyserver.ubuntu.com/pks/lookup?op=get&search=0x0C0E6AF955CE463C03FC51574D098D70AFBE5E1F'
    ;;
  *)
    echo "XPU_DRIVER must be datacenter or client, not $XPU_DRIVER" >&2
    exit 1
    ;;
esac

python3 -c 'import sys, urllib.request; sys.stdout.buffer.write(urllib.request.urlopen(sys.argv[1]).read())' \
  "${INTEL_KEY_URL:-$key}" >"$scratch/key"
# apt tells an armoured key from a binary one by the file's name.
keyring=/usr/share/keyrings/intel-graphics.gpg
if grep -q 'BEGIN PGP' "$scratch/key"; then keyring=/usr/share/keyrings/intel-graphics.asc; fi
install -m 644 "$scratch/key" "$keyring"
echo "deb [arch=amd64 signed-by=$keyring] $source" >/etc/apt/sources.list.d/intel-graphics.list

# triton needs the last two.
apt_install libze1 libze-intel-gpu1 intel-opencl-icd libze-dev intel-ocloc
