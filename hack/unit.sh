#!/bin/bash
# Runs the unit tests. Packages whose own code starts goroutines or holds locks get the race detector. The others run
# without it, even if a test of theirs starts goroutines: it makes property tests several times slower. go vet is left to
# `make lint`.
set -euo pipefail
cd "$(dirname "$0")/.."

concurrent=() serial=()
while read -r dir; do
	if grep -qE --exclude='*_test.go' '^\s+go \w|\.Go\(|"sync(/atomic)?"' "$dir"/*.go; then
		concurrent+=("$dir")
	else
		serial+=("$dir")
	fi
done < <(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}' ./...)

CGO_ENABLED=0 go test -vet=off "${serial[@]}"
CGO_ENABLED=1 go test -vet=off -race "${concurrent[@]}"
