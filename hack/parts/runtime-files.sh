#!/bin/bash
# runtime-files.sh TOOL RUNC_VERSION: a build of containerd, and runc, laid out like their release sites.
# runc is Debian's, whatever the version says.
set -euo pipefail

version=$(cd "hack/tools/$1" && go list -m -f '{{.Version}}' github.com/containerd/containerd/v2)
archive=containerd-static-${version#v}-linux-amd64.tar.gz
mkdir -p "$OUT/containerd/$version" "$OUT/runc/v$2"
cd "$OUT/containerd/$version"
tar -C "$PARTS/$1/" --sort=name --mtime=@0 --transform 's|^|bin/|' -c containerd containerd-shim-runc-v2 ctr | gzip -1 >"$archive"
sha256sum "$archive" >"$archive.sha256sum"

cd "$OUT/runc/v$2"
cp "$PARTS/debian/root/usr/sbin/runc" runc.amd64
{
	printf -- '-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n'
	sha256sum runc.amd64
} >runc.sha256sum
