#!/bin/bash
# Runs in a lab node: what `kubeadm init` needs done first, and `bootlet up` does itself.
set -euo pipefail

fetch() {
	local url=$BOOTLET_RELEASE_URL/v$BOOTLET_KUBERNETES_VERSION/bin/linux/amd64/$1
	curl -fsS -o "/usr/local/bin/$1" "$url"
	echo "$(curl -fsS "$url.sha256")  /usr/local/bin/$1" | sha256sum --check --quiet
	chmod 755 "/usr/local/bin/$1"
}

fetch kubelet
# A node comes with the kubeadm of the default minor.
[[ $(kubeadm version -o short) == "v${BOOTLET_KUBERNETES_VERSION%.*}".* ]] || fetch kubeadm

cni=$(curl -fsS "$BOOTLET_CNI_RELEASE_URL/" | grep -o 'v[0-9][0-9.]*' | sed -n 1p)
url=$BOOTLET_CNI_RELEASE_URL/$cni/cni-plugins-linux-amd64-$cni.tgz
curl -fsS -O "$url"
curl -fsS "$url.sha256" | sha256sum --check --quiet
tar -C /opt/cni/bin -xzf "${url##*/}"

mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/10-bridge.conflist <<'END'
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "ipMasq": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.0.0/24"}]]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
END

printf 'net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n' >/etc/sysctl.d/kubernetes.conf
sysctl -q -p /etc/sysctl.d/kubernetes.conf

cat >/etc/systemd/system/kubelet.service <<'END'
[Unit]
After=containerd.service

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
END
systemctl --quiet enable kubelet

cat >kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration:
  taints: []
  # A node has no kernel config to verify, and the machine's swap is not its own.
  ignorePreflightErrors: [SystemVerification, Swap]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$BOOTLET_KUBERNETES_VERSION
networking: {podSubnet: 10.244.0.0/16}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
# A node may neither size the machine's conntrack table nor lower an OOM score.
conntrack: {maxPerCore: 0}
oomScoreAdj: 0
END
