#!/bin/bash
# build.sh [versions]: builds what the lab's nodes need; with "versions", also what `make test-versions` does.
source "$(dirname "$0")/cache.sh"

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

if [[ ${1:-} == versions ]]; then
	serve source
	part debian-containerd debian-containerd.sh @disk
fi

# Parts that no checkout has used for two weeks make room.
find "$cache" -maxdepth 1 -name '*.done' -mtime +14 | while read -r stale; do
	rm -rf --one-file-system "$stale" "${stale%.done}"
done
