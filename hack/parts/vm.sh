#!/bin/bash
# vm.sh PART: a VM's kernel and disk: that part's disk, without all that shields the machine from a node.
set -euo pipefail

overlay=$PWD/hack/parts/vm
cd "$OUT"
apt-get update -qq
kernel=$(apt-cache depends linux-image-cloud-amd64/bookworm | awk '/Depends:/ { print $2; exit }')
apt-get -qq download {"$kernel",dropbear-bin,libtomcrypt1,libtommath1,libgmp10}/bookworm 2>/dev/null
dpkg-deb --extract "$kernel"_*.deb kernel
mv kernel/boot/vmlinuz-* vmlinuz
rm "$kernel"_*.deb
cp --sparse=always "$PARTS/$1/disk.img" disk.img
mkdir root

unshare --mount bash -euo pipefail -s "$overlay" "${kernel#linux-image-}" <<'END'
mount -o loop disk.img root
cp -r "$1/." root/
cp -a kernel/lib/modules/. root/usr/lib/modules/
chroot root depmod "$2"
for package in *.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -x -C root --keep-directory-symlink
done
chroot root dropbearkey -t ed25519 -f /etc/lab-exec.key >/dev/null
chroot root passwd --quiet --delete root

find root/etc/containerd -name '*.toml' -exec sed -i '/restrict_oom_score_adj\|OOM score/d' {} +
chroot root systemctl --quiet unmask systemd-{sysctl,modules-load}.service modprobe@.service
chroot root systemctl --quiet disable net-sysctl.service
chroot root systemctl --quiet enable lab-network.service lab-exec.service
rm root/usr/lib/systemd/system-shutdown/lab root/usr/local/sbin/lab-init
umount root
END
rm -r root kernel ./*.deb
