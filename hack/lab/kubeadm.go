package lab

import _ "embed"

// KubeadmInstall is a script that readies a node for `kubeadm init --config kubeadm.yaml`, or for
// `kubeadm join`, at $BOOTLET_KUBERNETES_VERSION. It installs that minor's kubeadm if the node has another.
//
//go:embed kubeadm-install.sh
var KubeadmInstall string
