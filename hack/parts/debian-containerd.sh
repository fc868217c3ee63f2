#!/bin/bash
# A blank node's disk, with Debian's package of containerd in place of the lab's build.
set -euo pipefail

cd "$OUT"
# The package is that of the nodes' release of Debian, which this machine must have too.
apt-get -qq download containerd/bookworm 2>/dev/null || { apt-get update -qq && apt-get -qq download containerd/bookworm; }
cp --sparse=always "$PARTS/disk/disk.img" disk.img
mkdir root

unshare --mount bash -euo pipefail <<'END'
mount -o loop disk.img root
rm root/usr/local/bin/{containerd*,ctr} root/etc/containerd/config.toml
rm root/etc/systemd/system/{,multi-user.target.wants/}containerd.service
mv containerd_*.deb root/containerd.deb
chroot root dpkg --install /containerd.deb >/dev/null
rm root/containerd.deb

# Its config and unit stay as they come, but for the mirror and the capability that a node lacks.
sed -i '/^ *\[plugins\."io\.containerd\.grpc\.v1\.cri"\]/a\    restrict_oom_score_adj = true\n    registry.config_path = "/etc/containerd/certs.d"' root/etc/containerd/config.toml
grep -q restrict_oom_score_adj root/etc/containerd/config.toml
# This containerd ignores a file that names no host.
for hosts in root/etc/containerd/certs.d/*/hosts.toml; do echo '[host]' >>"$hosts"; done
mkdir root/etc/systemd/system/containerd.service.d
printf '[Service]\nOOMScoreAdjust=0\n' >root/etc/systemd/system/containerd.service.d/lab.conf
umount root
END
rmdir root
