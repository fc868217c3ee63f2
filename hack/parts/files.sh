#!/bin/bash
# files.sh VERSION...: the file server's tree, laid out like the official release sites.
set -euo pipefail

for version; do
	dir=$OUT/release/v$version/bin/linux/amd64
	mkdir -p "$dir"
	for program in kubelet kubeadm kubectl; do
		[[ -e $PARTS/kubernetes-$version/$program ]] || continue
		ln "$PARTS/kubernetes-$version/$program" "$dir/"
		sha256sum <"$dir/$program" | cut -d' ' -f1 | tr -d '\n' >"$dir/$program.sha256"
	done
done

cni=$(cd hack/tools/cni && go list -m -f '{{.Version}}' github.com/containernetworking/plugins)
archive=cni-plugins-linux-amd64-$cni.tgz
mkdir -p "$OUT/cni/$cni"
cd "$OUT/cni/$cni"
tar -C "$PARTS/cni/" --sort=name --mtime=@0 -czf "$archive" .
sha256sum "$archive" >"$archive.sha256"
