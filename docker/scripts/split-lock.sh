# split-lock.sh LOCK FOLDER writes one file for each section. The vendor's file starts with the index that serves it.
# NVIDIA's libraries get a file too: engines store, push and pull two layers at once, but not two halves of one.
set -eu
mkdir -p "$2"
touch "$2/libraries.txt" "$2/torch.txt" "$2/tools.txt"
tr -d '\r' <"$1" | awk -v folder="$2" '
  /^# index: / { print > (folder "/vendor.txt") }
  /^# section: / { section = $3 }
  /^[^# \t]/ { file = folder "/" (section == "torch" && /^nvidia-/ ? "libraries" : section) ".txt" }
  /^[^#]/ { print > file }
'
touch "$2/vendor.txt"
