//go:build e2e

package framework

import "testing"

// Fleet is a group of nodes in one cluster. Commands run on the embedded control-plane node.
type Fleet struct {
	*Node
	// Workers are the other nodes, whatever their role.
	Workers []*Node
}

// FleetOf groups nodes that already form a cluster.
func FleetOf(cp *Node, workers ...*Node) Fleet { return Fleet{Node: cp, Workers: workers} }

// NewFleet makes a NewQuickCluster with two workers.
func NewFleet(t *testing.T) Fleet {
	t.Helper()
	cp := NewQuickCluster(t)
	return FleetOf(cp, cp.AddNode(t), cp.AddNode(t))
}

// All returns the control-plane node, followed by the workers.
func (f Fleet) All() []*Node { return append([]*Node{f.Node}, f.Workers...) }

// Step is Subtest, and saves the diagnostics of every node on failure.
func (f Fleet) Step(t *testing.T, name string, do func(t *testing.T)) {
	t.Helper()
	f.Subtest(t, name, func(t *testing.T) {
		defer func() {
			for _, worker := range f.Workers {
				if t.Failed() {
					worker.saveDiagnostics(t)
				}
			}
		}()
		do(t)
	})
}

// ForbidDisruption fails the test if a container restarts, or a Node stops being Ready, before the test ends.
func (f Fleet) ForbidDisruption(t *testing.T) {
	t.Helper()
	for _, n := range f.All() {
		n.ForbidRestarts(t, "canary")
	}
	f.ForbidChange(t, `kubectl get nodes -o jsonpath='{.items[*].status.conditions[?(@.type=="Ready")].lastTransitionTime}'`)
}

// WaitForKubelets waits until the kubelet of every node answers its health check.
func (f Fleet) WaitForKubelets(t *testing.T) {
	t.Helper()
	for _, n := range f.All() {
		n.WaitFor(t, "a kubelet", KubeletHealthz)
	}
}
