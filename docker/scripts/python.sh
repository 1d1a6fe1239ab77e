# Makes /opt/venv with exactly this Python. uv downloads it if the base image has another.
. /opt/torchmatrix/network.sh

uv venv --python "$1" --python-preference system /opt/venv || {
  echo "No interpreter found: the base image has $(python3 --version), not $1, and uv could not download it." >&2
  exit 1
}
