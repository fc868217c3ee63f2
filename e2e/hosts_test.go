//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

func TestIPv6Host(t *testing.T) {
	n := framework.NewCluster(t, framework.IPv6Only)
	n.StartWeb(t)
	n.Sh(t, "kubectl get pod web -o jsonpath='{.status.podIP}' | grep ^fd00:")
}

// TestCustomizedHost uses a host with a stub resolver, swap that returns at boot, and a runtime on cgroupfs. The
// cluster is rendered first and then started, is dual stack, and has a taint.
func TestCustomizedHost(t *testing.T) {
	n := framework.NewNode(t)
	n.Write(t, "/run/systemd/resolve/resolv.conf", "nameserver "+n.Gateway().String()+"\n", 0o644)
	n.Write(t, "/etc/systemd/system/habits.service", fmt.Sprintf(framework.Fixture(t, "habits.service"), n.Gateway()), 0o644)
	n.Write(t, "/root/cluster.yaml", strings.ReplaceAll(framework.Fixture(t, "odd-cluster.yaml"), "\n", "\r\n"), 0o644)
	n.Sh(t, `echo '/swapfile none swap sw,nofail 0 0' >>/etc/fstab
		echo 'nameserver 127.0.0.53' >/etc/resolv.conf
		sed -i 's/SystemdCgroup = true/SystemdCgroup = false/' /etc/containerd/config.toml
		systemctl restart containerd; systemctl enable habits; sync`)
	n.WaitFor(t, "the runtime", "crictl info")
	n.Sh(t, fmt.Sprintf("bootlet render --config /root/cluster.yaml --asset-dir /root/assets --node-address %s,%s", n.IP(), n.IPv6()))
	n.Sh(t, "bootlet start --asset-dir /root/assets")

	n.ExpectOutput(t, `kubectl get node odd-one `+
		`-o jsonpath='{.metadata.labels.node-role\.kubernetes\.io/edge} {.spec.taints[*].key} {.status.capacity.pods}'`,
		"yes special spare 77")
	n.Sh(t, "kubectl taint node odd-one special-")
	n.StartWeb(t)
	n.Sh(t, "grep -q :/kubepods/ /proc/$(pgrep -x httpd)/cgroup")
	n.ExpectOutput(t, "kubectl exec client -- timeout 5 wget -qO- http://web.default.svc.odd.test", "hello")
	n.WaitForOutput(t, "the Service's IPv6 address",
		`kubectl exec client -- timeout 5 wget -qO- "http://[$(kubectl get service web -o jsonpath='{.spec.clusterIPs[1]}')]"`, "hello")
	n.Sh(t, "kubectl exec client -- nslookup -type=a registry.lab.test. | grep -F "+n.Gateway().String())

	n.Shutdown(t)
	n.Boot(t)
	n.WaitHealthy(t)
	n.Sh(t, "grep -q /swapfile /proc/swaps")
}

func TestHostWithNoResolver(t *testing.T) {
	n := framework.NewNode(t)
	n.Sh(t, fmt.Sprintf("echo '%s files.lab.test' >>/etc/hosts; echo 'nameserver 127.0.0.1' >/etc/resolv.conf", n.Gateway()))
	n.Sh(t, "HTTPS_PROXY=http://127.0.0.1:9 bootlet up")
	n.StartWeb(t)
}

func TestWithoutAddons(t *testing.T) {
	n := framework.NewNode(t)
	n.Sh(t, "bootlet up --disable kube-proxy,coredns,pod-network")
	n.ExpectOutput(t, "kubectl -n kube-system get ds,deploy -o name | grep -E 'proxy|dns' || true; "+
		"find /etc/cni -type f 2>/dev/null || true", "")
	n.ExpectFailure(t, "bootlet status", "not Ready")
}

func TestExternalEtcd(t *testing.T) {
	n := framework.NewNode(t)
	// systemd runs this etcd. Its keys come from another render, and its binary from the etcd image.
	n.Sh(t, `bootlet render --asset-dir /root/other; mkdir /root/image; cd /root/other/tls/etcd
		ctr -n k8s.io images mount $(ctr -n k8s.io images ls -q | grep -m1 /etcd:) /root/image
		systemd-run --unit own-etcd /root/image/usr/local/bin/etcd --data-dir /root/etcd --client-cert-auth \
			--listen-client-urls https://127.0.0.1:12379 --advertise-client-urls https://127.0.0.1:12379 \
			--trusted-ca-file $PWD/ca.crt --cert-file $PWD/server.crt --key-file $PWD/server.key`)
	n.Write(t, "/root/cluster.yaml", framework.Fixture(t, "external-etcd.yaml"), 0o644)
	n.Sh(t, "bootlet up --config /root/cluster.yaml --kubernetes-version 1.33.4")
	n.ExpectOutput(t, framework.ListStaticPods, "")
	n.StartWeb(t)

	n.Subtest(t, "an upgrade", func(t *testing.T) {
		n.ForbidAPIOutage(t)
		n.Sh(t, editSettings("s/^kubernetesVersion:.*/kubernetesVersion: 1.34.3/"))
		framework.FleetOf(n).ExpectUpgradedTo(t, "1.34.3")
	})
	n.Subtest(t, "a recovery from a backup, after the host has lost its keys and its state", func(t *testing.T) {
		n.Sh(t, "bootlet backup save "+framework.BackupFile+"; bootlet reset --yes; systemctl is-active own-etcd")
		t.Log(n.Sh(t, "bootlet recover --yes --backup "+framework.BackupFile+" 2>&1"))
		framework.FleetOf(n).ExpectUpgradedTo(t, "1.34.3")
		n.ExpectOutput(t, framework.ListStaticPods, "")
		n.WaitForWeb(t)
	})
}
