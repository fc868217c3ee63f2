#!/bin/bash
# build.sh [extras|versions|vm|debian13|conformance]...: builds what the lab's nodes need, and those groups of further parts.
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
containerd_tags=no_btrfs,no_devmapper,no_zfs,no_tracing
tool containerd $containerd_tags
tool crictl
tool cni
tool etcd
tool coredns
tool pause
wait $debian

image_inputs=(hack/parts/images.sh hack/cmd/push-image @debian)
versions=() releases=()
# serve PATTERN puts the releases of those lines of versions.txt, too, on the file server and in the registry.
serve() {
	local version kind
	while read -r version kind; do
		if [[ $kind == source ]]; then
			tool coredns-1.14 </dev/null
			releases+=(@coredns-1.14)
			part "kubernetes-$version" "compiled.sh $version" "hack/tools/kubernetes-${version%.*}" </dev/null
		else
			part "kubernetes-$version" "kubernetes.sh $version $kind" </dev/null
		fi
		versions+=("$version")
		releases+=("@kubernetes-$version")
	done < <(grep '^[0-9]' hack/lab/versions.txt | grep -E "$1")
	part files "files.sh ${versions[*]}" @cni "${releases[@]}"
	part registry "registry.sh ${versions[*]}" "${image_inputs[@]}" assets/versions.yaml @etcd @coredns @pause "${releases[@]}"
}

serve 'all|kubelet'
default=${versions[0]}
part disk "disk.sh $default" hack/parts/node @debian @containerd @crictl "@kubernetes-$default"
part preloaded "preloaded.sh $default" @disk @registry

part files-runtime "runtime-files.sh containerd 1.3.6" @containerd @debian

for group; do
	case $group in
	extras)
		part bare bare.sh hack/parts/bare @disk
		tool containerd-next $containerd_tags
		part files-runtime-next "runtime-files.sh containerd-next 1.5.3" @containerd-next @debian
		part files-packages "packages.sh ufw firewalld ansible-core"
		part files-helm "helm.sh 4.2.0"
		part files-seaweedfs "seaweedfs.sh 4.18"
		tool etcd-3.5
		part registry-etcd "etcd-image.sh etcd-3.5" "${image_inputs[@]}" @etcd-3.5
		tool kube-network-policies
		tool metrics-server
		tool local-path-provisioner
		part registry-addons addon-images.sh "${image_inputs[@]}" @kube-network-policies @metrics-server @local-path-provisioner
		;;
	versions)
		serve source
		part debian-containerd debian-containerd.sh @disk
		;;
	vm)
		part vm "vm.sh preloaded" hack/parts/vm @preloaded
		part vm-bare "vm.sh bare" hack/parts/vm @bare
		;;
	debian13)
		part vm-debian13 vm-debian13.sh hack/parts/{debian.sh,vm,node} @crictl
		serve "$(tail -1 hack/lab/versions.txt)"
		;;
	conformance)
		part conformance conformance.sh hack/tools/conformance
		part registry-conformance conformance-images.sh "${image_inputs[@]}" @conformance @coredns @etcd
		;;
	esac
done

# Parts that no checkout has used for two weeks make room.
find "$cache" -maxdepth 1 -name '*.done' -mtime +14 | while read -r stale; do
	rm -rf --one-file-system "$stale" "${stale%.done}"
done
