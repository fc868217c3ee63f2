#!/bin/bash
# A Debian repository with what a node may install, laid out for the file server.
set -euo pipefail

mkdir -p "$OUT/debian/partial"
cd "$OUT/debian"
apt-get update -qq
# With no package counted as installed, apt downloads all that these depend on.
apt-get install -qq --download-only --no-install-recommends -o Dir::State::status=/dev/null -o "Dir::Cache::archives=$PWD" \
	-o APT::Sandbox::User=root iptables nftables "$@" >/dev/null
rm -r partial lock
# apt would read the % of an epoch in a file's name as an escape.
for file in *%3a*; do mv "$file" "${file/\%3a/.}"; done
dpkg-scanpackages . >Packages 2>/dev/null
