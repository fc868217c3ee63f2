#!/bin/bash
# Upstream's end-to-end tests, and the programs of their images.
set -euo pipefail

cd hack/tools/conformance
export CGO_ENABLED=0
version=$(go list -m -f '{{.Version}}' k8s.io/kubernetes)
flags=(-buildvcs=false -ldflags "-s -w -X k8s.io/component-base/version.gitVersion=$version")
go test -c -vet=off "${flags[@]}" -o "$OUT/e2e.test" k8s.io/kubernetes/test/e2e
go build "${flags[@]}" -o "$OUT/" tool k8s.io/kubernetes/test/images/nonewprivs
