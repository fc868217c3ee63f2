#!/bin/bash
# A registry's storage with the add-ons' images, under their official names, paths, entrypoints and users.
set -euo pipefail

tag() { (cd "hack/tools/$1" && go list -m -f '{{.Version}}' "$2"); }
policies=$(tag kube-network-policies sigs.k8s.io/kube-network-policies)
metrics=$(tag metrics-server sigs.k8s.io/metrics-server)
storage=$(tag local-path-provisioner github.com/rancher/local-path-provisioner)
. hack/parts/images.sh

put "$PARTS/kube-network-policies/cmd" /bin/netpol
seal policies
push -name "networking/kube-network-policies:$policies" -cmd /bin/netpol base.tar policies.tar

put "$PARTS/metrics-server/metrics-server" /metrics-server
seal metrics
push -name "metrics-server/metrics-server:$metrics" -entrypoint /metrics-server -user 65534 base.tar metrics.tar

put "$PARTS/local-path-provisioner/local-path-provisioner" /usr/bin/local-path-provisioner
seal storage
push -name "rancher/local-path-provisioner:$storage" -cmd /usr/bin/local-path-provisioner storage.tar

busybox
push -name library/busybox:1.37.0 -cmd sh base.tar busybox.tar
