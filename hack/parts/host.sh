#!/bin/bash
# host.sh [PROGRAM:PACKAGE...]: installs those, and the other programs that the lab runs on this machine, if any is missing.
set -euo pipefail

if [[ $(uname -sm) != "Linux x86_64" ]]; then
	echo "the lab needs Linux on x86-64; this is $(uname -sm)" >&2
	exit 1
fi

missing=()
for need in debootstrap:debootstrap runc:runc docker-registry:docker-registry mkfs.ext4:e2fsprogs \
	setcap:libcap2-bin curl:curl gcc:build-essential "$@"; do
	command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
done
if [[ ! -e /usr/share/keyrings/debian-archive-keyring.gpg ]]; then
	missing+=(debian-archive-keyring)
fi
((${#missing[@]})) || exit 0

if ! command -v apt-get >/dev/null; then
	echo "install the equivalents of these Debian packages, then try again: ${missing[*]}" >&2
	exit 1
fi
echo "lab: installing ${missing[*]}"
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null

# The package starts a registry on every address. The lab runs its own.
if [[ " ${missing[*]} " == *" docker-registry "* && -d /run/systemd/system ]]; then
	systemctl disable --now docker-registry
fi
