#!/usr/bin/env bash
# Installs the Debian packages that are missing, of those that the given file lists or else of those
# that a build needs. Whoever gives MLIR_DIR brings their own.
set -euo pipefail
[[ -z ${MLIR_DIR-} ]] || exit 0
elsewhere="On another Linux than Debian 12, set MLIR_DIR; see docs/installing.md."
command -v apt-get >/dev/null || { echo "$elsewhere" >&2 && exit 1; }
list=${1:-$(dirname "$0")/../apt-packages.txt}

missing=()
while read -r package; do
  status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null || true)
  [[ $status == installed ]] || missing+=("$package")
done <"$list"
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}" || {
  echo "On Debian 12, LLVM and MLIR 22 need bookworm-security among apt's sources." >&2
  echo "$elsewhere" >&2
  exit 1
}
