//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/bootlet/bootlet/hack/lab"
)

// handovers counts the kubelets that a node has started since it was made.
const handovers = `journalctl -q -u kubelet | grep -c 'msg="started the kubelet"'`

// fleet is a control-plane node, on which commands run, and its workers.
type fleet struct {
	*node
	workers []*node
}

func newQuickCluster(t *testing.T) *node {
	t.Helper()
	n := newMember(t)
	n.write(t, "/root/cluster.yaml", fixture(t, "quick-trials.yaml"), 0o644)
	n.sh(t, "bootlet up --config /root/cluster.yaml")
	return n
}

func newFleet(t *testing.T) fleet {
	t.Helper()
	cp := newQuickCluster(t)
	return fleet{cp, []*node{cp.add(t), cp.add(t)}}
}

func (f fleet) all() []*node { return append([]*node{f.node}, f.workers...) }

// step is a subtest with every node's diagnostics.
func (f fleet) step(t *testing.T, name string, do func(t *testing.T)) {
	t.Helper()
	f.subtest(t, name, func(t *testing.T) {
		defer func() {
			for _, worker := range f.workers {
				if t.Failed() {
					worker.dump(t)
				}
			}
		}()
		do(t)
	})
}

// kubelet runs a `bootlet kubelet` command that follows a rollout.
func kubelet(command string) string {
	return "bootlet kubelet " + command + " --timeout " + patience().String()
}

// settle waits until no rollout is left, not even an old pod.
func (f fleet) settle(t *testing.T) {
	t.Helper()
	f.await(t, "the rollout to be over", "bootlet status && bootlet kubelet status && ! "+system+"get pods | grep -E '^kubelet.*Terminating|bootlet-canary'")
}

// countHandovers returns a function that tells how many kubelets each node has started since, in the order of all.
func (f fleet) countHandovers(t *testing.T) func() []int {
	t.Helper()
	count := func() (counts []int) {
		for _, n := range f.all() {
			number, err := strconv.Atoi(n.sh(t, handovers))
			must(t, err)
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

// expectHandovers runs a script, and checks how many kubelets that has started on each node.
func (f fleet) expectHandovers(t *testing.T, script string, want ...int) {
	t.Helper()
	since := f.countHandovers(t)
	f.sh(t, script)
	f.settle(t)
	if got := since(); !slices.Equal(got, want) {
		t.Errorf("`%s` started %v kubelets on the nodes, not %v", script, got, want)
	}
}

func (f fleet) expectVersions(t *testing.T, want ...string) {
	t.Helper()
	for i, n := range f.all() {
		f.awaitOutput(t, "the Node's version", "kubectl get node "+n.Name+" -o jsonpath='{.status.nodeInfo.kubeletVersion}'", "v"+want[i])
		n.awaitStatus(t, "the fallback to follow", func(s nodeStatus) bool { return s.Kubelet.FallbackVersion == want[i] })
	}
}

// keepNodes fails the test if a container is restarted, or a Node stops being Ready, before it ends.
func (f fleet) keepNodes(t *testing.T) {
	t.Helper()
	for _, n := range f.all() {
		n.keepContainers(t, "canary")
	}
	f.keepOutput(t, `kubectl get nodes -o jsonpath='{.items[*].status.conditions[?(@.type=="Ready")].lastTransitionTime}'`)
}

// stall makes a bad change, waits for its reason, and checks that it gets no further than one node.
func (f fleet) stall(t *testing.T, script, reason string) {
	t.Helper()
	since := f.countHandovers(t)
	f.sh(t, script)
	f.await(t, "the reason", "! bootlet kubelet status >/root/status 2>&1 && grep -F -- '"+reason+"' /root/status")
	throughout(t, "the change should reach one node at most", 3*time.Second, func() error {
		if counts := since(); len(slices.DeleteFunc(slices.Clone(counts), func(n int) bool { return n == 0 })) > 1 {
			return fmt.Errorf("the nodes have started %v kubelets", counts)
		}
		return nil
	})
	f.awaitKubelets(t)
}

func (f fleet) awaitKubelets(t *testing.T) {
	t.Helper()
	for _, n := range f.all() {
		n.await(t, "a kubelet", kubeletAnswers)
	}
}

// setConfig is a script that writes a ConfigMap of kubelet config, as kubectl users do.
func setConfig(name, config string) string {
	return fmt.Sprintf("%screate configmap %s --from-literal config.yaml='%s' --dry-run=client -o yaml | kubectl apply -f -", system, name, config)
}

// maxPodsOf is a script that prints that setting as the node's kubelet has it.
func maxPodsOf(n *node) string {
	return "kubectl get --raw /api/v1/nodes/" + n.Name + `/proxy/configz | grep -o '"maxPods":[0-9]*' | cut -d: -f2`
}

func configCondition(n *node) string {
	return "kubectl get node " + n.Name + ` -o jsonpath='{range .status.conditions[?(@.type=="KubeletConfigOK")]}{.status} {.message}{end}'`
}

// fakeKubelet is a script that rolls out a shell script as the kubelet. $real in it is the node's own.
func (f fleet) fakeKubelet(t *testing.T, version, body string) string {
	t.Helper()
	real := f.sh(t, "readlink /proc/"+seated+"/exe")
	script := "#!/bin/sh\nreal=" + real + "\n" + body + "\n"
	sha := fmt.Sprintf("%x", sha256.Sum256([]byte(script)))
	for _, n := range f.all() {
		n.write(t, "/var/lib/bootlet/store/"+sha+"/kubelet", script, 0o755)
	}
	return system + "set env ds/kubelet KUBELET_VERSION=" + version + " KUBELET_SHA256_AMD64=" + sha
}

// signalledAfter is the body of a fake that is the real kubelet, until a signal comes.
func signalledAfter(seconds int, signal string) string {
	return fmt.Sprintf(`case "$*" in *--version) echo Kubernetes v%s; exit; esac
sh -c "sleep %d; kill -%s $$" >/dev/null 2>&1 &
exec $real "$@"`, lab.DefaultVersion(), seconds, signal)
}
