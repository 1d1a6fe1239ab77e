# wheels.sh FILE [project] installs exactly what FILE pins, with bytecode. Each file has one index and no fallback.
grep -q '^[^#]' "$1" || exit 0
. /opt/torchmatrix/network.sh

file=$1 for_project=${2:-}
if [ -n "$for_project" ]; then
  set --
else
  # ROCm's meta package exists only as an sdist. It is told a target so that it does not look for a GPU.
  export ROCM_SDK_TARGET_FAMILY="${ROCM_SDK_TARGET_FAMILY:-gfx1100}"
  set -- --require-hashes --only-binary :all: --no-binary rocm --no-build-isolation
fi

index=$(sed -n 's/^# index: //p' "$file")
if [ -n "$index" ] && [ -z "$for_project" ] && ls /opt/torchmatrix/wheels/*.whl >/dev/null 2>&1; then
  set -- "$@" --no-index --find-links /opt/torchmatrix/wheels
elif [ -n "$index" ]; then
  case "$index" in
    *://*) ;;
    *) index="${TORCH_INDEX_URL:-https://download.pytorch.org/whl}/$index" ;;
  esac
  export UV_DEFAULT_INDEX="${VENDOR_INDEX_URL:-$index}"
fi
set -- uv pip install --python "$(command -v python3)" --no-deps --requirements "$file" "$@"
if [ -n "$for_project" ]; then
  "$@" --compile-bytecode
  exit
fi
"$@"
# The wheels' own tests are a sixth of their source, and are never imported. A file for another Python may not compile.
python3 -W ignore -m compileall -qq -j 0 -x /tests/ /opt/venv/lib || true
# A wheel cannot hold links, so it has a library once under each of its names.
hardlink --quiet --ignore-time --minimum-size 1M /opt/venv 2>/dev/null || true # it only saves room
