#!/bin/bash
# A blank node's disk with no container runtime, no packet-filter tools and no kubectl.
set -euo pipefail

overlay=$PWD/hack/parts/bare
cd "$OUT"
cp --sparse=always "$PARTS/disk/disk.img" disk.img
mkdir root

unshare --mount bash -euo pipefail -s "$overlay" <<'END'
mount -o loop disk.img root
rm root/usr/local/bin/{containerd*,ctr,kubectl,kubeadm} root/etc/containerd/config.toml
rm root/etc/systemd/system/{,multi-user.target.wants/}containerd.service
chroot root dpkg --purge runc iptables nftables >/dev/null 2>&1
cp -r "$1/." root/
fstrim root
umount root
END
rmdir root
