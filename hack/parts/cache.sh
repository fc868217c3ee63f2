#!/bin/bash
# Sourced by the scripts that build parts. A part is cached under the hash of its recipe
# and inputs, so checkouts share it, and is linked into bin/parts.
set -euo pipefail
umask 022
cd "$(dirname "$0")/../.."

cache=${BOOTLET_LAB_CACHE:-/var/cache/bootlet-lab}
export PARTS=$PWD/bin/parts
mkdir -p "$cache" "$PARTS"
exec 9>"$cache/lock"
flock 9

# An input is a file, a directory, or @NAME for an earlier part.
fingerprint() {
	for input; do
		case $input in
		@*) basename "$(readlink "$PARTS/${input#@}")" ;;
		*) find "$input" -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum ;;
		esac
	done
}

# part NAME "RECIPE [ARG...]" [INPUT...] runs hack/parts/RECIPE, which fills $OUT.
part() {
	local name=$1 recipe key dir start=$SECONDS
	read -ra recipe <<<"hack/parts/$2"
	shift 2
	key=$({ echo "${recipe[*]}"; fingerprint "${recipe[0]}" "$@"; } | sha256sum | cut -c1-16)
	dir=$cache/$name-$key
	if [[ ! -e $dir.done ]]; then
		echo "lab: building $name"
		rm -rf --one-file-system "$dir"
		mkdir "$dir"
		OUT=$dir bash "${recipe[@]}" 9>&-
		sync -f "$dir"
		echo "lab: built $name in $((SECONDS - start))s"
	fi
	touch "$dir.done"
	ln -sfn "$dir" "$PARTS/$name"
}
