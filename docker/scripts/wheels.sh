# wheels.sh FILE [project] installs exactly what FILE pins, with bytecode. Each file has one index and no fallback.
grep -q '^[^#]' "$1" || exit 0
. /opt/torchmatrix/network.sh

file=$1
if [ "${2:-}" = project ]; then
  set --
else
  # ROCm's meta package exists only as an sdist. It is told a target so that it does not look for a GPU.
  export ROCM_SDK_TARGET_FAMILY="${ROCM_SDK_TARGET_FAMILY:-gfx1100}"
  set -- --require-hashes --only-binary :all: --no-binary rocm --no-build-isolation
fi

index=$(sed -n 's/^# index: //p' "$file")
if [ -n "$index" ] && [ $# -gt 0 ] && ls /opt/torchmatrix/wheels/*.whl >/dev/null 2>&1; then
  set -- "$@" --no-index --find-links /opt/torchmatrix/wheels
elif [ -n "$index" ]; then
  case "$index" in
    *://*) ;;
    *) index="${TORCH_INDEX_URL:-https://download.pytorch.org/whl}/$index" ;;
  esac
  export UV_DEFAULT_INDEX="${VENDOR_INDEX_URL:-$index}"
fi
uv pip install --python "$(command -v python3)" --no-deps --compile-bytecode --requirements "$file" "$@"
# A wheel cannot hold links, so it has a library once under each of its names.
if [ $# -gt 0 ] && command -v hardlink >/dev/null; then
  hardlink --quiet --ignore-time --minimum-size 1M /opt/venv || true # it only saves room
fi
