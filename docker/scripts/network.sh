# Sourced by every step that downloads. Nothing that it sets or writes outlives the step.
set -eu

# Without BuildKit, the proxy arguments are the only ones that stay out of an image's history. So URLs with
# credentials ride in ftp_proxy, as words: --build-arg ftp_proxy='INDEX_URL=https://user:password@host/simple'
set -f
for word in ${ftp_proxy:-}; do
  case "$word" in
    INDEX_URL=* | TORCH_INDEX_URL=* | VENDOR_INDEX_URL=* | APT_MIRROR=*) export "${word?}" ;;
  esac
done
set +f
unset ftp_proxy FTP_PROXY

scratch=$(mktemp -d)
chmod 755 "$scratch"
trap 'rm -rf "$scratch" /var/lib/apt/lists/*' EXIT

cat /etc/ssl/certs/ca-certificates.crt /opt/torchmatrix/certs/*.crt >"$scratch/ca.crt" 2>/dev/null || true
if [ -s "$scratch/ca.crt" ]; then
  export SSL_CERT_FILE="$scratch/ca.crt" PIP_CERT="$scratch/ca.crt" CURL_CA_BUNDLE="$scratch/ca.crt"
  export GIT_SSL_CAINFO="$scratch/ca.crt" APT_CONFIG="$scratch/apt.conf"
  echo "Acquire::https::CaInfo \"$scratch/ca.crt\";" >"$APT_CONFIG"
fi
if [ -n "${INDEX_URL:-}" ]; then
  export UV_DEFAULT_INDEX="$INDEX_URL" PIP_INDEX_URL="$INDEX_URL"
fi
export DEBIAN_FRONTEND=noninteractive PATH="$PATH:/opt/uv/bin"
export UV_NO_CONFIG=1 UV_CACHE_DIR="$scratch/uv" UV_PYTHON_INSTALL_DIR=/opt/python UV_BREAK_SYSTEM_PACKAGES=1

apt_install() {
  # The mirror takes the place of the distribution's own hosts, in a copy of the source lists.
  mkdir -p "$scratch/sources"
  cp /etc/apt/sources.list /etc/apt/sources.list.d/* "$scratch/sources/" 2>/dev/null || true
  if [ -n "${APT_MIRROR:-}" ]; then
    replacement=$(printf %s "$APT_MIRROR" | sed 's/[&#\\]/\\&/g')
    sed -Ei "s#https?://[a-z.]*(debian\.org|ubuntu\.com)#$replacement#" "$scratch"/sources/*
  fi
  set -- -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts="$scratch/sources" "$@"
  apt-get "$1" "$2" "$3" "$4" update
  apt-get install --yes --no-install-recommends "$@"
  apt-get clean
}

install_uv() {
  [ -x /opt/uv/bin/uv ] && return
  # Debian's Python has no pip, only the wheel that `venv` would install. That runs as it is.
  wheel=$(find /usr/share/python-wheels -name 'pip-*.whl' 2>/dev/null | head -n 1)
  if python3 -c 'import pip' 2>/dev/null; then
    set -- python3 -m pip
  elif [ -n "$wheel" ]; then
    set -- python3 "$wheel/pip"
  else
    python3 -m venv "$scratch/pip"
    set -- "$scratch/pip/bin/pip"
  fi
  "$@" install --no-cache-dir --disable-pip-version-check --require-hashes --target /opt/uv -r /opt/torchmatrix/uv.txt
}

# Inductor fails for a user who has no name. A minimal Debian 13 has no useradd.
add_tester() {
  getent passwd 1000 >/dev/null || echo 'tester:*:1000:1000::/home/tester:/bin/sh' >>/etc/passwd
  getent group 1000 >/dev/null || echo 'tester:*:1000:' >>/etc/group
  install -d -m 1777 /home/tester /cache /job
}
