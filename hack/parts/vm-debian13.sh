#!/bin/bash
# A VM's kernel and disk as Debian 13 installs them, with its own containerd. Only the lab's registry, its way in
# and longer time slices are added.
set -euo pipefail

root=$OUT/root
"$(dirname "$0")/debian.sh" trixie containerd,dropbear-bin
mkdir "$OUT/kernel"
chroot "$root" sh -ec 'apt-get update -qq; cd /tmp
	apt-get -qq download $(apt-cache depends linux-image-cloud-amd64 | awk "/Depends:/ { print \$2; exit }")' 2>/dev/null
dpkg-deb --extract "$root"/tmp/linux-image-*.deb "$OUT/kernel"
rm -r "$root"/tmp/*.deb "$root"/var/lib/apt/lists/*
mv "$OUT"/kernel/boot/vmlinuz-* "$OUT/vmlinuz"
cp -a "$OUT/kernel/usr/lib/modules" "$root/usr/lib/"
chroot "$root" depmod "$(ls "$root/usr/lib/modules")"

cp -r hack/parts/vm/. "$root/"
cp -r hack/parts/node/etc/containerd/certs.d "$root/etc/containerd/"
cp hack/parts/node/etc/crictl.yaml "$root/etc/"
for hosts in "$root"/etc/containerd/certs.d/*/hosts.toml; do echo '[host]' >>"$hosts"; done
sed -i '/^ *\[plugins\."io\.containerd\.grpc\.v1\.cri"\]/a\    registry.config_path = "/etc/containerd/certs.d"' "$root/etc/containerd/config.toml"
grep -q config_path "$root/etc/containerd/config.toml"
install -m 755 "$PARTS/crictl/crictl" "$root/usr/local/bin/"
# Each switch of process empties the emulator's caches. With this kernel's time slices of 1.4 ms, little time is left for work.
printf 'w /sys/kernel/debug/sched/%s - - - - %s\n' base_slice_ns 30000000 features NO_WAKEUP_PREEMPTION >"$root/etc/tmpfiles.d/lab.conf"
mkdir -p "$root/var/log/journal"
rm -f "$root"/etc/{machine-id,hostname,resolv.conf} "$root/var/lib/dbus/machine-id"
chroot "$root" dropbearkey -t ed25519 -f /etc/lab-exec.key >/dev/null
chroot "$root" passwd --quiet --delete root
chroot "$root" systemctl --quiet enable lab-network.service lab-exec.service

truncate -s 16G "$OUT/disk.img"
mkfs.ext4 -q -m 0 -d "$root" "$OUT/disk.img"
rm -rf --one-file-system "$root" "$OUT/kernel"
