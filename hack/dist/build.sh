#!/bin/bash
# build.sh DIR [OS/ARCH...]: a release's binaries, packages and checksums. Go stamps the version in, from git's tags.
set -euo pipefail
umask 022
mkdir -p "$1"
out=$(realpath "$1")
shift
(($#)) || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
cd "$(dirname "$0")/../.."

most=80000000
STAGE=$(mktemp -d)
trap 'rm -rf "$STAGE"' EXIT
mkdir "$STAGE/release"
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export STAGE SOURCE_DATE_EPOCH CGO_ENABLED=0

nfpm=$(go -C hack/tools/nfpm tool -n nfpm)
for shell in bash zsh fish; do
	go run ./cmd/bootlet completion $shell >"$STAGE/$shell"
done

for target; do
	GOOS=${target%/*} GOARCH=${target#*/} go build -buildvcs=true -trimpath -ldflags '-s -w' -o "$STAGE/bootlet" ./cmd/bootlet
	size=$(wc -c <"$STAGE/bootlet")
	version=$(go version -m "$STAGE/bootlet" | awk '$1 == "mod" { print $3 }')
	echo "bootlet $version $target: $size bytes"
	if [[ $version != v* ]]; then
		echo "Go has found no version to stamp in: build in a clone, and not in a linked work tree" >&2
		exit 1
	elif ((size > most)); then
		echo "that is over the limit of $most" >&2
		exit 1
	fi
	cp "$STAGE/bootlet" "$STAGE/release/bootlet-${target/\//-}"
	[[ $target == linux/* ]] || continue
	for packager in deb rpm; do
		VERSION=$version GOARCH=${target#*/} "$nfpm" package --config hack/dist/nfpm.yaml --packager $packager --target "$STAGE/release" >/dev/null
	done
done

cd "$STAGE/release"
sha256sum bootlet* >SHA256SUMS
rm -f "$out"/bootlet[-_]*
mv ./* "$out"
ls "$out"
