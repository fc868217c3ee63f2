#!/bin/bash
# seaweedfs.sh VERSION: SeaweedFS, an S3 server, for the file server.
set -euo pipefail

if command -v micromamba >/dev/null; then
	micromamba create -q -y -p "$OUT/env" -c conda-forge --no-deps "seaweedfs=$1"
	cp "$OUT/env/bin/weed" "$OUT/"
	rm -rf "$OUT/env"
else
	curl -fsSL --retry 3 "https://github.com/seaweedfs/seaweedfs/releases/download/$1/linux_amd64.tar.gz" | tar -xz -C "$OUT" weed
fi
