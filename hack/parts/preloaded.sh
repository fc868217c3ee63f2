#!/bin/bash
# preloaded.sh VERSION: a blank node's disk with that version's images unpacked.
set -euo pipefail

# A lab of its own, whose place is fixed so that a killed build is cleaned up.
BOOTLET_LAB_STATE=$(dirname "$OUT")/preloading
export BOOTLET_LAB_STATE
bin/lab delete --all
trap 'bin/lab delete --all' EXIT

bin/lab create preload
bin/lab exec preload -- bash -eu <<EOF
for image in \$(kubeadm config images list --kubernetes-version $1) registry.lab.test/busybox:1; do
	crictl pull \$image >/dev/null
done
# Only the unpacked layers stay: every byte here is copied for each new node.
ctr -n k8s.io content prune references >/dev/null
systemctl stop containerd
journalctl --relinquish-var
rm -rf /var/log/journal/* /usr/local/bin/bootlet
sync -f /
fstrim /
EOF
bin/lab shutdown preload
cp --sparse=always "$BOOTLET_LAB_STATE/nodes/preload/disk.img" "$OUT/disk.img"
