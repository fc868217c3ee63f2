//go:build e2e

package framework

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// clusterStatus is the part of `bootlet status -o json` that scenarios read.
type clusterStatus struct {
	Healthy  bool
	Problems []string
	Nodes    []NodeStatus
}

// NodeStatus is one node's entry in `bootlet status -o json`.
type NodeStatus struct {
	Name    string
	Kubelet struct {
		Seat, Pod, Version, FallbackVersion, Reason string
		Serving, Proven, FallbackReady              bool
		Fallbacks, Quarantines                      int
		Quarantined                                 []string
	}
	Checkpoints []CheckpointStatus
}

// CheckpointStatus is the state of one DaemonSet's checkpoint on a node.
type CheckpointStatus struct {
	Name, Revision, Previous, ServedBy, Problem string
	Active, Settled                             bool
}

// Checkpoint returns the checkpoint of the named DaemonSet, or the zero value if there is none.
func (s NodeStatus) Checkpoint(name string) CheckpointStatus {
	if i := slices.IndexFunc(s.Checkpoints, func(c CheckpointStatus) bool { return c.Name == name }); i >= 0 {
		return s.Checkpoints[i]
	}
	return CheckpointStatus{}
}

// Status runs `bootlet status` and returns the node's own entry. It checks that the exit code agrees with the output.
func (n *Node) Status(t *testing.T) NodeStatus {
	t.Helper()
	r := n.Run(t, "bootlet status -o json")
	var s clusterStatus
	if err := json.Unmarshal([]byte(r.Stdout), &s); err != nil || len(s.Nodes) == 0 {
		t.Fatalf("no status of any node (%v): %s", err, r)
	}
	if s.Healthy != (r.ExitCode == 0) || s.Healthy != (len(s.Problems) == 0) || r.ExitCode > 1 {
		t.Fatalf("the exit status and the output disagree: %s", r)
	}
	own := slices.IndexFunc(s.Nodes, func(status NodeStatus) bool { return status.Name == n.Name })
	if own < 0 {
		t.Fatalf("no status of this node: %s", r)
	}
	return s.Nodes[own]
}

// WaitForStatus waits until the node's status meets a condition.
func (n *Node) WaitForStatus(t *testing.T, what string, holds func(NodeStatus) bool) {
	t.Helper()
	Eventually(t, what, func() error {
		if s := n.Status(t); !holds(s) {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
}

// WaitHealthy waits until `bootlet status` on this node finds no problem.
func (n *Node) WaitHealthy(t *testing.T) {
	t.Helper()
	began := time.Now()
	n.Sh(t, "bootlet status --wait --timeout "+WaitTimeout().String())
	t.Logf("healthy: after %.1fs", time.Since(began).Seconds())
}

// WaitForDiagnosis waits until `bootlet diagnose` exits 1 and prints each of the texts.
func (n *Node) WaitForDiagnosis(t *testing.T, texts ...string) {
	t.Helper()
	var r Result
	Eventually(t, fmt.Sprintf("a diagnosis of %q", texts), func() error {
		r = n.Run(t, "bootlet diagnose")
		if r.ExitCode != 1 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(r.Output(), text) }) {
			return fmt.Errorf("got %s", r)
		}
		return nil
	})
	t.Log(r.Stdout)
}
