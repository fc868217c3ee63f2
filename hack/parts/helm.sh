#!/bin/bash
# helm.sh VERSION: Helm, for the file server.
set -euo pipefail

if command -v micromamba >/dev/null; then
	micromamba create -q -y -p "$OUT/env" -c conda-forge --no-deps "kubernetes-helm=$1"
	cp "$OUT/env/bin/helm" "$OUT/"
	rm -rf "$OUT/env"
else
	CGO_ENABLED=0 GOBIN=$OUT go install "helm.sh/helm/v4/cmd/helm@v$1"
fi
