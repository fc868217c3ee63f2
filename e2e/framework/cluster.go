//go:build e2e

package framework

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

// ControlPlaneComponents returns the names of the control plane's DaemonSets.
func ControlPlaneComponents() []string {
	return []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
}

// NewCluster boots a node, runs `bootlet up` on it, and watches it with ForbidTwoKubelets.
func NewCluster(t *testing.T, options ...NodeOption) *Node {
	t.Helper()
	n := NewNode(t, options...)
	n.ForbidTwoKubelets(t)
	n.Sh(t, "bootlet up")
	return n
}

// NewQuickCluster is NewCluster with short kubelet trials. Its Cluster file is /root/cluster.yaml.
func NewQuickCluster(t *testing.T) *Node {
	t.Helper()
	n := NewWatchedNode(t)
	n.Write(t, "/root/cluster.yaml", Fixture(t, "quick-trials.yaml"), 0o644)
	n.Sh(t, "bootlet up --config /root/cluster.yaml")
	return n
}

// NewQuickClusterAt is NewQuickCluster with the given Kubernetes version.
func NewQuickClusterAt(t *testing.T, version string) *Node {
	t.Helper()
	n := NewWatchedNode(t)
	n.Write(t, "/root/cluster.yaml", Fixture(t, "quick-trials.yaml"), 0o644)
	n.Sh(t, "bootlet up --config /root/cluster.yaml --kubernetes-version "+version)
	return n
}

// NewKubeadmHost boots a node and installs kubeadm and a kubelet of the given version.
func NewKubeadmHost(t *testing.T, version string) *Node {
	t.Helper()
	n := NewNode(t)
	n.Sh(t, "BOOTLET_KUBERNETES_VERSION="+version+"\n"+lab.KubeadmInstall)
	return n
}

// JoinCommand creates a token on this control-plane node, and returns the `bootlet join` command that uses it.
func (n *Node) JoinCommand(t *testing.T, flags ...string) string {
	t.Helper()
	return n.Sh(t, "bootlet token create "+strings.Join(flags, " "))
}

// WaitForCoreDNS waits for the end of the move of a CoreDNS pod, which the first join begins.
func (n *Node) WaitForCoreDNS(t *testing.T) {
	t.Helper()
	n.WaitFor(t, "CoreDNS to settle",
		`pods=$(kubectl -n kube-system get pods -l k8s-app=kube-dns --no-headers); ! grep -v '1/1 *Running' <<<"$pods" | grep .`)
}

// AddNode boots a new node and joins it to this control-plane node's cluster.
func (n *Node) AddNode(t *testing.T, tokenFlags ...string) *Node {
	t.Helper()
	member := NewWatchedNode(t)
	t.Log(member.Sh(t, n.JoinCommand(t, tokenFlags...)))
	n.WaitForCoreDNS(t)
	return member
}
