//go:build e2e

package e2e

import (
	"embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

//go:embed testdata
var testdata embed.FS

func fixture(t *testing.T, name string) string {
	t.Helper()
	content, err := testdata.ReadFile("testdata/" + name)
	must(t, err)
	return string(content)
}

// Scripts that scenarios share.
const (
	system = "kubectl -n kube-system "
	// seated prints the pid of the kubelet. A child that it has just forked has its name too.
	seated       = "$(pgrep -xo kubelet)"
	podRunner    = "$(pgrep -f '^/opt/bootlet/bin/bootlet internal pod-kubelet')"
	systemRunner = "$(systemctl show -P MainPID kubelet)"
	// checkpointFiles changes when any checkpoint is written, and staticPods when one is started.
	checkpointFiles = "stat -c '%n %i %y' /var/lib/bootlet/checkpoints/*.json /var/lib/bootlet/kubelet.json"
	staticPods      = "ls /etc/kubernetes/manifests"
)

func controlPlane() []string {
	return []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
}

// newCluster is a node after `bootlet up`, watched for a second kubelet until the test ends.
func newCluster(t *testing.T, options ...nodeOption) *node {
	t.Helper()
	n := newNode(t, options...)
	n.forbidTwoKubelets(t)
	n.sh(t, "bootlet up")
	return n
}

// clusterStatus is the part of `bootlet status -o json` that scenarios read.
type clusterStatus struct {
	Healthy  bool
	Problems []string
	Nodes    []nodeStatus
}

type nodeStatus struct {
	Name    string
	Kubelet struct {
		Seat, Pod, Version, FallbackVersion, Reason string
		Serving, Proven, FallbackReady              bool
		Fallbacks, Quarantines                      int
		Quarantined                                 []string
	}
	Checkpoints []checkpointStatus
}

type checkpointStatus struct {
	Name, Revision, Previous, ServedBy, Problem string
	Active, Settled                             bool
}

func (s nodeStatus) checkpoint(name string) checkpointStatus {
	if i := slices.IndexFunc(s.Checkpoints, func(c checkpointStatus) bool { return c.Name == name }); i >= 0 {
		return s.Checkpoints[i]
	}
	return checkpointStatus{}
}

// status is the node's own entry. It checks that the exit status agrees with the output.
func (n *node) status(t *testing.T) nodeStatus {
	t.Helper()
	r := n.run(t, "bootlet status -o json")
	var s clusterStatus
	if err := json.Unmarshal([]byte(r.stdout), &s); err != nil || len(s.Nodes) == 0 {
		t.Fatalf("no status of any node (%v): %s", err, r)
	}
	if s.Healthy != (r.status == 0) || s.Healthy != (len(s.Problems) == 0) || r.status > 1 {
		t.Fatalf("the exit status and the output disagree: %s", r)
	}
	own := slices.IndexFunc(s.Nodes, func(status nodeStatus) bool { return status.Name == n.Name })
	if own < 0 {
		t.Fatalf("no status of this node: %s", r)
	}
	return s.Nodes[own]
}

func (n *node) awaitStatus(t *testing.T, what string, holds func(nodeStatus) bool) {
	t.Helper()
	eventually(t, what, func() error {
		if s := n.status(t); !holds(s) {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
}

func (n *node) awaitHealthy(t *testing.T) {
	t.Helper()
	began := time.Now()
	n.sh(t, "bootlet status --wait --timeout "+patience().String())
	t.Logf("healthy: after %.1fs", time.Since(began).Seconds())
}

func (n *node) apply(t *testing.T, manifest string) {
	t.Helper()
	n.pipe(t, manifest, "kubectl apply -f -")
}

// freshKubeletPod replaces the kubelet pod, so that a scenario begins with no failure against it.
func (n *node) freshKubeletPod(t *testing.T) {
	t.Helper()
	n.sh(t, system+"delete pod -l k8s-app=kubelet --timeout "+patience().String())
	n.awaitHealthy(t)
}

// containers lists the running ones, but for those whose names begin with one of except.
func (n *node) containers(t *testing.T, except ...string) []string {
	t.Helper()
	var list struct {
		Containers []struct {
			ID       string
			Metadata struct{ Name string }
		}
	}
	must(t, json.Unmarshal([]byte(n.sh(t, "crictl ps -o json")), &list))
	var running []string
	for _, c := range list.Containers {
		if !slices.ContainsFunc(except, func(prefix string) bool { return strings.HasPrefix(c.Metadata.Name, prefix) }) {
			running = append(running, fmt.Sprintf("%s/%.12s", c.Metadata.Name, c.ID))
		}
	}
	slices.Sort(running)
	return running
}

// keepContainers fails the test unless the same containers run when it ends, the kubelet pod's aside.
func (n *node) keepContainers(t *testing.T, except ...string) {
	t.Helper()
	except = append(except, "kubelet")
	before := n.containers(t, except...)
	t.Cleanup(func() {
		if after := n.containers(t, except...); !t.Failed() && !slices.Equal(before, after) {
			t.Errorf("containers were restarted:\nbefore %v\nafter  %v", before, after)
		}
	})
}

// keepOutput fails the test unless a script prints the same when it ends.
func (n *node) keepOutput(t *testing.T, script string) {
	t.Helper()
	before := n.sh(t, script)
	t.Cleanup(func() {
		if after, err := n.try(t, script); !t.Failed() && (err != nil || after != before) {
			t.Errorf("`%s` printed\n%s\nand now prints (%v)\n%s", script, before, err, after)
		}
	})
}

func (n *node) expectOutput(t *testing.T, script, want string) {
	t.Helper()
	if got := n.sh(t, script); got != want {
		t.Errorf("`%s` prints %q, not %q", script, got, want)
	}
}

// expectFailure runs a script that must exit 1 and say each of the texts.
func (n *node) expectFailure(t *testing.T, script string, texts ...string) {
	t.Helper()
	r := n.run(t, script)
	if r.status != 1 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(r.output(), text) }) {
		t.Errorf("want status 1 and %q from %s", texts, r)
	}
}

// throughout keeps a fault in place for so long, and fails the test as soon as check does.
func throughout(t *testing.T, what string, duration time.Duration, check func() error) {
	t.Helper()
	for began := time.Now(); time.Since(began) < duration; time.Sleep(pollInterval) {
		if err := check(); err != nil {
			t.Fatalf("%s, but after %.1fs: %v", what, time.Since(began).Seconds(), err)
		}
	}
}

// succeeds makes a script a check.
func (n *node) succeeds(t *testing.T, script string) func() error {
	return func() error { return n.run(t, script).err }
}

// signalContainer is a script that signals the process of each running container of that name.
func signalContainer(signal, name string) string {
	return fmt.Sprintf(`kill -%s $(crictl ps -q --name '^%s$' | xargs -n1 crictl inspect -o go-template --template '{{.info.pid}}')`, signal, name)
}
