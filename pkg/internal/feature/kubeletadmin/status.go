package kubeletadmin

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Status is what `bootlet kubelet status` shows. Scripts read it, so its fields only grow.
type Status struct {
	Paused            bool         `json:"paused"`
	ControllerRunning bool         `json:"controllerRunning"`
	Purged            []string     `json:"purged,omitempty"`
	Nodes             []NodeStatus `json:"nodes"`
	// Notices say what holds up every node.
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

// Status follows the rollout first, unless wait says not to. It has a Status beside its error if the cluster could be read.
func (a Admin) Status(ctx context.Context, wait Wait) (*Status, error) {
	s, err := a.survey(ctx)
	if err != nil {
		return nil, err
	}
	if wait.Skip {
		return s.status(), failure(s.standings(), "")
	}
	s, err = a.watch(ctx, s, wait, goal{})
	return s.status(), err
}

func (s snapshot) status() *Status {
	settings := s.cluster.Settings
	status := &Status{Paused: settings.Paused, ControllerRunning: s.controllerRuns(), Purged: settings.Purged, Nodes: []NodeStatus{}, Notices: s.notices()}
	for _, n := range s.standings() {
		node := NodeStatus{
			Name: n.node.Name, Running: n.running(), Wanted: n.wanted(),
			Fallback: n.report.FallbackVersion, Previous: n.report.PreviousVersion, State: n.state, Why: n.why,
		}
		if n.step.Pod != nil {
			node.Pod = n.step.Pod.Name
		}
		if n.set != nil {
			node.DaemonSet = n.set.Name
			if image := rollout.KubeletContainer(&n.set.Spec.Template.Spec).Image; !rollout.IsPauseImage(image) {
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
		rows = append(rows, []string{n.Name, n.DaemonSet, n.Running, cmp.Or(n.Wanted, n.Image), n.Fallback, n.Previous, describe(n.State, n.Why)})
	}
	return writeTable(out, rows, s.Notices)
}

// failure tells of the first node that has failed, names the others, and ends with the way out. revert, if set, undoes the user's change of config.
func failure(standings []standing, revert string) error {
	var first standing
	var failed []string
	for _, n := range standings {
		if n.state == rollout.StateFailed {
			if failed = append(failed, n.node.Name); len(failed) == 1 {
				first = n
			}
		}
	}
	if len(failed) == 0 {
		return nil
	}
	text := "the rollout failed on " + failed[0] + "\n" + ui.SafeLines(first.why) + "\n"
	if len(failed) > 1 {
		text += "it has also failed on " + some(failed[1:], ", ") + "\n"
	}
	return errors.New(text + first.wayOut(revert))
}

func (n standing) wayOut(revert string) string {
	const retry = "once the cause is gone, try again with 'bootlet kubelet retry'"
	step := n.step
	rollback := "go back with 'bootlet kubelet rollback" + poolFlag(n.set.Name) + "'"
	if n.set.Name != names.Kubelet && n.set.Generation == 1 {
		rollback = "go back to the cluster's version with 'kubectl -n " + names.Namespace + " delete ds " + n.set.Name + "'"
	}
	revert = cmp.Or(revert, "mend or revert the config with 'bootlet kubelet config apply' or 'config delete'")
	sources := len(rollout.Sources(step.Progress.Fresh))
	switch {
	case step.Next.Invalid != "":
		return revert
	case step.Progress.Failure == "" && step.Next.Blocked != "":
		return "free the pods that hold up the drain; " + retry
	case sources == 0:
		return rollback + "\nor, " + retry
	case sources == len(step.Progress.Fresh):
		return revert + "\nor, " + retry
	}
	return "the kubelet and its config were both new to this node\n" + rollback + "\nor " + revert + "\nor, " + retry
}
