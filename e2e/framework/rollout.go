//go:build e2e

package framework

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"
)

const (
	// countKubeletStarts is a script that prints how many kubelets the node has started since it was created.
	countKubeletStarts = `journalctl -q -u kubelet | grep -c 'msg="started the kubelet"'`
	// UndoKubelet is a script that undoes the last edit of the kubelet DaemonSet.
	UndoKubelet = "kubectl -n kube-system rollout undo ds/kubelet"
	// PoolLabel is the Node label that selects a kubelet pool.
	PoolLabel = "node-restriction.kubernetes.io/bootlet-pool"
)

// KubeletCommand returns a `bootlet kubelet` command that waits for its rollout, for at most WaitTimeout.
func KubeletCommand(command string) string {
	return "bootlet kubelet " + command + " --timeout " + WaitTimeout().String()
}

// SetKubeletArg returns a script that gives the kubelet DaemonSet one extra flag, in place of any others.
func SetKubeletArg(flag string) string {
	return `kubectl -n kube-system patch ds kubelet --type json ` +
		`-p '[{"op":"add","path":"/spec/template/spec/containers/0/args","value":["` + flag + `"]}]'`
}

// GetMaxPods returns a script that prints the maxPods setting of the node's running kubelet.
func GetMaxPods(n *Node) string {
	return "kubectl get --raw /api/v1/nodes/" + n.Name + `/proxy/configz | grep -o '"maxPods":[0-9]*' | cut -d: -f2`
}

// WaitForRollout waits until the kubelet rollout has finished, and its old pods and canary pods are gone.
func (f Fleet) WaitForRollout(t *testing.T) {
	t.Helper()
	f.WaitFor(t, "the rollout to be over", "bootlet status && bootlet kubelet status && "+
		"! kubectl -n kube-system get pods | grep -E '^(kubelet|kube-proxy|coredns).*Terminating|bootlet-canary'")
}

// CountKubeletStarts returns a function that reports how many kubelets each node has started since this call, in the order of
// All.
func (f Fleet) CountKubeletStarts(t *testing.T) func() []int {
	t.Helper()
	count := func() (counts []int) {
		for _, n := range f.All() {
			number, err := strconv.Atoi(n.Sh(t, countKubeletStarts))
			Must(t, err)
			counts = append(counts, number)
		}
		return counts
	}
	before := count()
	return func() []int {
		counts := count()
		for i := range counts {
			counts[i] -= before[i]
		}
		return counts
	}
}

// ExpectKubeletStarts runs a script, waits for the rollout, and checks how many kubelets each node has started, in the order of
// All.
func (f Fleet) ExpectKubeletStarts(t *testing.T, script string, want ...int) {
	t.Helper()
	since := f.CountKubeletStarts(t)
	f.Sh(t, script)
	f.WaitForRollout(t)
	if got := since(); !slices.Equal(got, want) {
		t.Errorf("`%s` started %v kubelets on the nodes, not %v", script, got, want)
	}
}

// WaitForVersions waits until each node's kubelet and its fallback have the wanted version, in the order of All.
func (f Fleet) WaitForVersions(t *testing.T, want ...string) {
	t.Helper()
	for i, n := range f.All() {
		f.WaitForOutput(t, "the Node's version", "kubectl get node "+n.Name+" -o jsonpath='{.status.nodeInfo.kubeletVersion}'", "v"+want[i])
		n.WaitForStatus(t, "the fallback to follow", func(s NodeStatus) bool { return s.Kubelet.FallbackVersion == want[i] })
	}
}

// ExpectRolloutStalls runs a script that makes a bad change, waits until `bootlet kubelet status` gives the reason, and checks
// that the change reaches at most one node.
func (f Fleet) ExpectRolloutStalls(t *testing.T, script, reason string) {
	t.Helper()
	since := f.CountKubeletStarts(t)
	f.Sh(t, script)
	f.WaitFor(t, "the reason", "! bootlet kubelet status >/root/status 2>&1 && grep -F -- '"+reason+"' /root/status")
	Consistently(t, "the change should reach one node at most", 3*time.Second, func() error {
		if counts := since(); len(slices.DeleteFunc(slices.Clone(counts), func(n int) bool { return n == 0 })) > 1 {
			return fmt.Errorf("the nodes have started %v kubelets", counts)
		}
		return nil
	})
	f.WaitForKubelets(t)
}

// StoreFakeKubelet puts a shell script in every node's kubelet store, and returns a script that rolls it out as that version.
// In body, $real is the path of the real kubelet.
func (f Fleet) StoreFakeKubelet(t *testing.T, version, body string) string {
	t.Helper()
	real := f.Sh(t, "readlink /proc/"+KubeletPID+"/exe")
	script := "#!/bin/sh\nreal=" + real + "\n" + body + "\n"
	sha := fmt.Sprintf("%x", sha256.Sum256([]byte(script)))
	for _, n := range f.All() {
		n.Write(t, "/var/lib/bootlet/store/"+sha+"/kubelet", script, 0o755)
	}
	return "kubectl -n kube-system set env ds/kubelet KUBELET_VERSION=" + version + " KUBELET_SHA256_AMD64=" + sha
}
