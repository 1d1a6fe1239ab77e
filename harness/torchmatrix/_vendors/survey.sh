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

# Prints what matches an extended regular expression in files, as if that were their text.
show_matches() {
  section files
  grep -saHoE "$@" | sort -u
}

# Prints what a program says, for Machine.output.
show_output() {
  section "$1"
  "$@" 2>/dev/null
}

# Prints device nodes with their groups and modes, for Machine.nodes.
show_nodes() {
  section nodes
  stat -L -c '%n:%g:%a' "$@" 2>/dev/null
}

# Prints those of the paths that exist, for Machine.paths.
show_paths() {
  section paths
  ls -d "$@" 2>/dev/null
}

# Prints the paths of libraries. A folder of 32-bit ones comes after that of 64-bit ones, or not at all.
show_libraries() {
  for folder in "usr/lib/$(uname -m)-linux-gnu" usr/lib64 usr/lib; do
    patterns=
    for name in "$@"; do patterns="$patterns $folder/$name"; done
    # shellcheck disable=SC2086
    show_paths $patterns
  done
}

# Looks for programs in one more folder of the real machine.
add_to_path() {
  if [ "$PWD" = / ]; then PATH="$PATH:$1"; fi
}

if [ "$PWD" != / ]; then PATH="$PWD/usr/bin:$PATH"; fi

show_files proc/sys/kernel/osrelease \
  sys/bus/pci/devices/*/class sys/bus/pci/devices/*/vendor sys/bus/pci/devices/*/device
show_files sys/fs/selinux/enforce sys/fs/selinux/booleans/container_use_devices \
  proc/sys/kernel/apparmor_restrict_unprivileged_userns
show_matches '^PRETTY_NAME=.*' etc/os-release
show_output uname -m
show_output getconf GNU_LIBC_VERSION
