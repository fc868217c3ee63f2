#!/bin/bash
# build.sh [versions|vm]: builds what the lab's nodes need, and what `make test-versions` or `make test-vm` does.
# A part is cached under the hash of its recipe and inputs, so checkouts share it, and is linked into bin/parts.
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

tool() {
	part "$1" "tool.sh $*" "hack/tools/$1"
}

# debootstrap mostly waits, so it runs beside the compiler.
part debian debian.sh &
debian=$!
tool containerd no_btrfs,no_devmapper,no_zfs,no_tracing
tool crictl
tool cni
tool etcd
tool coredns
tool pause
wait $debian

versions=() releases=()
# serve KINDS puts those releases of versions.txt, too, on the file server and in the registry.
serve() {
	local version kind
	while read -r version kind; do
		if [[ $kind == source ]]; then
			part "kubernetes-$version" "compiled.sh $version" "hack/tools/kubernetes-${version%.*}" </dev/null
		else
			part "kubernetes-$version" "kubernetes.sh $version $kind" </dev/null
		fi
		versions+=("$version")
		releases+=("@kubernetes-$version")
	done < <(grep -E "^[0-9].* ($1)$" hack/lab/versions.txt)
	part files "files.sh ${versions[*]}" @cni "${releases[@]}"
	part registry "registry.sh ${versions[*]}" hack/cmd/push-image @debian @etcd @coredns @pause "${releases[@]}"
}

serve 'all|kubelet'
default=${versions[0]}
part disk "disk.sh $default" hack/parts/node @debian @containerd @crictl "@kubernetes-$default"
part preloaded "preloaded.sh $default" @disk @registry

case ${1:-} in
versions)
	serve source
	part debian-containerd debian-containerd.sh @disk
	;;
vm) part vm vm.sh hack/parts/vm @preloaded ;;
esac

# Parts that no checkout has used for two weeks make room.
find "$cache" -maxdepth 1 -name '*.done' -mtime +14 | while read -r stale; do
	rm -rf --one-file-system "$stale" "${stale%.done}"
done
