package kubeletadmin

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Status is what `bootlet kubelet status` shows. Scripts read it, so its fields only grow.
type Status struct {
	Paused            bool         `json:"paused"`
	ControllerRunning bool         `json:"controllerRunning"`
	Purged            []string     `json:"purged,omitempty"`
	Nodes             []NodeStatus `json:"nodes"`
	// Notices are the reasons why no node can make progress.
	Notices []string `json:"notices,omitempty"`
}

// NodeStatus is one node's versions and state.
type NodeStatus struct {
	Name      string `json:"name"`
	DaemonSet string `json:"daemonSet,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Running   string `json:"running,omitempty"`
	Wanted    string `json:"wanted,omitempty"`
	// Image is set where the wanted kubelet comes from one.
	Image    string        `json:"image,omitempty"`
	Fallback string        `json:"fallback,omitempty"`
	Previous string        `json:"previous,omitempty"`
	State    rollout.State `json:"state"`
	// Why is what the node waits for, or how it failed.
	Why string `json:"why,omitempty"`
}

// Status returns each node's rollout state, after waiting for the rollout unless wait.Skip is set.
// If the cluster could be read, it returns a Status even together with an error.
func (a Admin) Status(ctx context.Context, wait Wait) (*Status, error) {
	view, err := a.readManagedCluster(ctx)
	if err != nil {
		return nil, err
	}
	if wait.Skip {
		return view.status(), rolloutFailure(view.nodeRollouts(), "")
	}
	view, err = a.waitForRollout(ctx, view, wait, rolloutGoal{})
	return view.status(), err
}

func (view clusterView) status() *Status {
	settings := view.cluster.Settings
	status := &Status{
		Paused: settings.Paused, ControllerRunning: view.controllerRuns(), Purged: settings.Purged,
		Nodes: []NodeStatus{}, Notices: view.notices(),
	}
	for _, n := range view.nodeRollouts() {
		node := NodeStatus{
			Name: n.node.Name, Running: n.runningVersion(), Wanted: n.wantedVersion(),
			Fallback: n.report.FallbackVersion, Previous: n.report.PreviousVersion, State: n.state, Why: n.why,
		}
		if n.step.Pod != nil {
			node.Pod = n.step.Pod.Name
		}
		if n.set != nil {
			node.DaemonSet = n.set.Name
			if image := kubeletOf(n.set).Image; !rollout.IsPauseImage(image) {
				node.Image = image
			}
		}
		status.Nodes = append(status.Nodes, node)
	}
	return status
}

// WriteText prints the table.
func (s Status) WriteText(out io.Writer) error {
	rows := [][]string{{"NODE", "DAEMONSET", "RUNNING", "WANTED", "FALLBACK", "PREVIOUS", "STATE"}}
	for _, n := range s.Nodes {
		state := describeState(n.State, n.Why)
		rows = append(rows, []string{n.Name, n.DaemonSet, n.Running, cmp.Or(n.Wanted, n.Image), n.Fallback, n.Previous, state})
	}
	return writeTable(out, rows, s.Notices)
}

// rolloutFailure returns nil if no node has failed. Otherwise its error gives the first failure and the fix, and names the other nodes.
// revert, if set, says how to undo the user's change of config.
func rolloutFailure(nodes []nodeRollout, revert string) error {
	failed := namesInState(nodes, rollout.StateFailed)
	if len(failed) == 0 {
		return nil
	}
	first := nodes[slices.IndexFunc(nodes, func(n nodeRollout) bool { return n.state == rollout.StateFailed })]
	cause := "the rollout failed on " + failed[0] + "\n" + ui.SafeLines(first.why)
	if len(failed) > 1 {
		cause += "\nit has also failed on " + joinFirstFew(failed[1:], ", ")
	}
	return hint.Errorf("%s", cause).Fix("%s", first.failureFix(revert))
}

// failureFix says how to recover from the node's failure. That depends on whether the kubelet, its config or both were new.
func (n nodeRollout) failureFix(revert string) string {
	const retry = "once the cause is gone, try again with 'bootlet kubelet retry'"
	step := n.step
	rollback := "go back with 'bootlet kubelet rollback" + poolFlag(n.set.Name) + "'"
	if n.set.Name != names.Kubelet && n.set.Generation == 1 {
		rollback = "go back to the cluster's version with 'kubectl -n " + names.Namespace + " delete ds " + n.set.Name + "'"
	}
	revert = cmp.Or(revert, "fix or revert the config with 'bootlet kubelet config apply' or 'config delete'")
	sources := len(rollout.ConfigMapNames(step.Progress.Unapplied))
	switch {
	case step.Next.Invalid != "":
		return revert
	case step.Progress.Failure == "" && step.Next.Blocked != "":
		return "free the pods that hold up the drain; " + retry
	case sources == 0:
		return rollback + "\nor, " + retry
	case sources == len(step.Progress.Unapplied):
		return revert + "\nor, " + retry
	}
	return "the kubelet and its config were both new to this node\n" + rollback + "\nor " + revert + "\nor, " + retry
}
