#!/bin/bash
# pin-kubernetes.sh VERSION: writes hack/tools/kubernetes-MINOR, the module that builds that release.
set -euo pipefail

version=$1
dir=$(dirname "$0")/kubernetes-${version%.*}
mkdir -p "$dir"
cd "$dir"
rm -f go.mod go.sum
go mod init "github.com/bootlet/bootlet/hack/tools/$(basename "$dir")" 2>/dev/null
go mod edit -go=1.26.0 -require="k8s.io/kubernetes@v$version"

# Kubernetes takes its staging modules from its own tree, which the module leaves out.
upstream=$(cd / && go list -m -f '{{.GoMod}}' "k8s.io/kubernetes@v$version")
for module in $(sed -n 's|.*=> ./staging/src/||p' "$upstream"); do
	go mod edit -replace="$module=$module@v0.${version#1.}"
done
for program in kubelet kubeadm kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do
	go mod edit -tool="k8s.io/kubernetes/cmd/$program"
done
go mod edit -tool=k8s.io/component-base/logs/kube-log-runner
go mod tidy
