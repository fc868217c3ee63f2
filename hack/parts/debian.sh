#!/bin/bash
# debian.sh [RELEASE PACKAGES]: a minimal Debian tree with what a server has, in $OUT/root.
set -euo pipefail

packages=systemd,systemd-sysv,dbus,iptables,nftables,iproute2,procps,curl,util-linux,kmod,e2fsprogs
packages+=,ca-certificates,runc,busybox-static${2:+,$2}
# shellcheck disable=SC2016 # apt expands it
mirror=${BOOTLET_LAB_DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)}

# debootstrap mounts /proc and /sys: a private namespace leaves none behind.
# With no mirror named it takes its own default.
unshare --mount debootstrap --variant=minbase --include="$packages" "${1:-bookworm}" "$OUT/root" ${mirror:+"$mirror"} >"$OUT/log" 2>&1 ||
	{ tail -20 "$OUT/log" >&2; exit 1; }
cd "$OUT/root"
rm -rf var/cache/apt/archives/*.deb var/lib/apt/lists/* usr/share/{doc,info,locale,man}
