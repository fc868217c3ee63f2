#!/bin/bash
# compiled.sh VERSION: a release of Kubernetes that hack/tools pins, built from source.
set -euo pipefail

version=$1
cd "hack/tools/kubernetes-${version%.*}"
pinned=$(go list -m -f '{{.Version}}' k8s.io/kubernetes)
if [[ $pinned != "v$version" ]]; then
	echo "$PWD pins $pinned; run: hack/tools/pin-kubernetes.sh $version" >&2
	exit 1
fi

IFS=. read -r major minor _ <<<"$version"
stamps=()
for package in k8s.io/component-base/version k8s.io/client-go/pkg/version; do
	stamps+=(-X "$package.gitVersion=v$version" -X "$package.gitMajor=$major" -X "$package.gitMinor=$minor")
done
CGO_ENABLED=0 go build -buildvcs=false -gcflags=all=-dwarf=false -tags notest,grpcnotrace -ldflags "-s -w ${stamps[*]}" -o "$OUT/" tool
