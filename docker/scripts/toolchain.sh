# What triton and Inductor need at run time on every vendor: a C++ compiler, Python's headers and OpenMP.
. /opt/torchmatrix/network.sh

packages="ca-certificates g++"
case "$(command -v python3 || echo /usr/bin/python3)" in
  /usr/bin/* | /bin/*) packages="$packages python3 python3-dev python3-venv" ;;
esac
# shellcheck disable=SC2086
dpkg --status $packages >/dev/null 2>&1 || apt_install $packages
# Tests that download need the company's certificates too.
cat /opt/torchmatrix/certs/*.crt >>/etc/ssl/certs/ca-certificates.crt 2>/dev/null || true
install_uv
add_tester
