# split-lock.sh LOCK FOLDER writes one file for each section. The vendor's file starts with the index that serves it.
set -eu
mkdir -p "$2"
touch "$2/torch.txt" "$2/tools.txt"
tr -d '\r' <"$1" | awk -v folder="$2" '
  /^# index: / { print > (folder "/vendor.txt") }
  /^# section: / { file = folder "/" $3 ".txt" }
  /^[^#]/ { print > file }
'
touch "$2/vendor.txt"
