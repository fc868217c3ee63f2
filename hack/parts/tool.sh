#!/bin/bash
# tool.sh NAME [TAGS]: the programs pinned in hack/tools/NAME.
set -euo pipefail

cd "hack/tools/$1"
CGO_ENABLED=0 go build -buildvcs=false -tags "${2:-}" -ldflags '-s -w' -o "$OUT/" tool
