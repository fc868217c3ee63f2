#!/bin/bash
# disk.sh VERSION: a blank node's disk.
set -euo pipefail

root=$OUT/root
cp -a "$PARTS/debian/root" "$root"
cp -r hack/parts/node/. "$root/"
chmod -R u=rwX,go=rX "$root"/etc/{containerd,systemd} "$root/usr/local"
install -m 755 "$PARTS"/containerd/* "$PARTS/crictl/crictl" "$PARTS/kubernetes-$1"/{kubectl,kubeadm} "$root/usr/local/bin/"
mkdir -p "$root"/{opt/cni/bin,var/log/journal,usr/lib/modules}
rm -f "$root"/etc/{machine-id,hostname,resolv.conf} "$root/var/lib/dbus/machine-id"

chroot "$root" systemctl --quiet enable containerd.service net-sysctl.service
# These would reach the kernel that the node shares, or wake an idle node.
chroot "$root" systemctl --quiet mask \
	systemd-{sysctl,binfmt,modules-load,pstore,random-seed,remount-fs}.service kmod-static-nodes.service \
	proc-sys-fs-binfmt_misc.{automount,mount} sys-kernel-{config,debug,tracing}.mount \
	sys-fs-fuse-connections.mount dev-hugepages.mount systemd-journald-audit.socket \
	getty.target console-getty.service modprobe@.service e2scrub_reap.service \
	{apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer

truncate -s 16G "$OUT/disk.img"
mkfs.ext4 -q -m 0 -J size=64 -d "$root" "$OUT/disk.img"
fallocate --dig-holes "$OUT/disk.img"
rm -rf --one-file-system "$root"
