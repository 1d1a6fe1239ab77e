# adopt.sh APT_LIST gives a ready vendor image what a stack's image already has, and installs the project's apt packages.
. /opt/torchmatrix/network.sh

if [ -s "$1" ]; then
  # shellcheck disable=SC2046
  apt_install $(cat "$1")
fi
install_uv
add_tester
