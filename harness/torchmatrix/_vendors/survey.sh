# Prints what is known of a machine's devices. It is plain sh so that it also runs over ssh.
# Each vendor's own commands are appended to it. $1 is the root to look under, and paths are relative to that.
cd "${1:-/}" || exit 1

section() {
  echo "[$1]"
}

# Prints the text of files, for Machine.files and Machine.read.
show_files() {
  section files
  grep -sH '' "$@"
}

# Prints device nodes with their groups, for Machine.nodes.
show_nodes() {
  section nodes
  stat -L -c '%n:%g' "$@" 2>/dev/null
}

# Prints those of the paths that exist, for Machine.paths.
show_paths() {
  section paths
  ls -d "$@" 2>/dev/null
}

# Looks for programs in one more folder of the real machine.
add_to_path() {
  if [ "$PWD" = / ]; then PATH="$PATH:$1"; fi
}

if [ "$PWD" != / ]; then PATH="$PWD/usr/bin:$PATH"; fi

show_files proc/sys/kernel/osrelease \
  sys/bus/pci/devices/*/class sys/bus/pci/devices/*/vendor sys/bus/pci/devices/*/device
section machine
uname -m
