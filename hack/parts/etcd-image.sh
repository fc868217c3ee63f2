#!/bin/bash
# etcd-image.sh TOOL: a registry's storage with the image of the etcd that hack/tools/TOOL pins, under its own version.
set -euo pipefail

version=$(cd "hack/tools/$1" && go list -m -f '{{.Version}}' go.etcd.io/etcd/server/v3)
. hack/parts/images.sh

put "$PARTS/$1/server" /usr/local/bin/etcd
for name in etcdctl etcdutl; do
	put "$PARTS/$1/$name" /usr/local/bin/$name
done
seal etcd
push -name "etcd:${version#v}-0" base.tar etcd.tar
