#!/bin/bash
# pin-kubernetes.sh VERSION: writes hack/tools/kubernetes-MINOR, the module that builds that release.
# pin-kubernetes.sh VERSION conformance: writes hack/tools/conformance, which builds that release's tests.
set -euo pipefail

version=$1
dir=$(dirname "$0")/${2:-kubernetes-${version%.*}}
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
if [[ ${2:-} == conformance ]]; then
	go mod edit -tool=k8s.io/kubernetes/test/images/agnhost -tool=github.com/onsi/ginkgo/v2/ginkgo -tool=k8s.io/sample-apiserver
	go mod tidy
	# The suite is a test of another module, whose imports tidy does not follow.
	go list -mod=mod -deps -test k8s.io/kubernetes/test/e2e >/dev/null
else
	for program in kubelet kubeadm kubectl kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do
		go mod edit -tool="k8s.io/kubernetes/cmd/$program"
	done
	go mod edit -tool=k8s.io/component-base/logs/kube-log-runner
	go mod tidy
fi
