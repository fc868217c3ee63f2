#!/bin/bash
# Runs the pinned golangci-lint, installing it into the user's cache first.
set -euo pipefail

version=2.12.2
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/bootlet/golangci-lint-$version
if [[ ! -x $prefix/bin/golangci-lint ]]; then
	if command -v micromamba >/dev/null; then
		micromamba create -q -y -p "$prefix" -c conda-forge --no-deps "golangci-lint=$version"
	else
		GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
	fi
fi
# Its cache holds absolute paths, so results from another checkout would be matched against the wrong files.
export GOLANGCI_LINT_CACHE=$PWD/bin/lint-cache
exec "$prefix/bin/golangci-lint" run "$@"
