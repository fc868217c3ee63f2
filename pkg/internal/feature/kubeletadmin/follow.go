package kubeletadmin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// Wait says whether a command waits for its rollout, and for how long. A Timeout of zero is no limit.
type Wait struct {
	Skip    bool
	Timeout time.Duration
}

// rolloutGoal says which nodes a rollout must reach, and when to stop waiting for it.
type rolloutGoal struct {
	// includes selects the nodes that the rollout must reach. Nil selects all.
	includes func(nodeRollout) bool
	// superseded, if set, returns an error once someone else has changed the same object.
	superseded func(clusterView) error
	// revert says how to undo a change of config.
	revert string
}

// nodes returns the managed nodes that the goal includes.
func (g rolloutGoal) nodes(view clusterView) []nodeRollout {
	return slices.DeleteFunc(view.nodeRollouts(), func(n nodeRollout) bool { return n.set == nil || g.includes != nil && !g.includes(n) })
}

// followRollout waits for the goal, unless wait.Skip is set, and prints a summary. before is the cluster before the change.
func (a Admin) followRollout(ctx context.Context, before clusterView, wait Wait, g rolloutGoal) error {
	if wait.Skip {
		for _, notice := range before.notices() {
			a.logf("! %s", notice)
		}
		return nil
	}
	view, err := a.waitForRollout(ctx, before, wait, g)
	if err != nil {
		return err
	}
	nodes := g.nodes(view)
	away := namesInState(nodes, rollout.StateAway)
	a.printf("the rollout is done on %s", countNodes(len(nodes)-len(away)))
	a.printAwayNodes(away)
	return nil
}

func namesInState(nodes []nodeRollout, state rollout.State) (matching []string) {
	for _, n := range nodes {
		if n.state == state {
			matching = append(matching, n.node.Name)
		}
	}
	return matching
}

// describeUnfinished returns one line for each node that is neither done nor away.
func describeUnfinished(nodes []nodeRollout) (lines []string) {
	for _, n := range nodes {
		if n.state != rollout.StateDone && n.state != rollout.StateAway {
			lines = append(lines, n.describe())
		}
	}
	return lines
}

func (a Admin) printAwayNodes(away []string) {
	if len(away) > 0 {
		a.printf("away, and left to catch up on their return: %s", joinFirstFew(away, ", "))
	}
}

// waitForRollout waits until each of the goal's nodes is done or away, or one has failed.
// It logs a line when a node's state changes, or its drain waits for something else.
func (a Admin) waitForRollout(ctx context.Context, before clusterView, w Wait, g rolloutGoal) (clusterView, error) {
	states, lines := map[string]rollout.State{}, map[string]string{}
	return a.pollCluster(ctx, before, w, "the rollout", func(view clusterView) error {
		if g.superseded != nil {
			if err := g.superseded(view); err != nil {
				return wait.Permanent(hint.Wrap(err).Fix("'bootlet kubelet status --wait' follows that change"))
			}
		}
		nodes := g.nodes(view)
		for _, n := range nodes {
			line := n.describe()
			if states[n.node.Name] != n.state || n.state == rollout.StateDraining && lines[n.node.Name] != line {
				states[n.node.Name], lines[n.node.Name] = n.state, line
				a.logf("%s", line)
			}
		}
		if err := rolloutFailure(nodes, g.revert); err != nil {
			return wait.Permanent(err)
		}
		if left := describeUnfinished(nodes); len(left) > 0 {
			return hint.Errorf("%s", joinFirstFew(left, "\n")).Fix("the change stands: 'bootlet kubelet status --wait' follows it further")
		}
		return nil
	})
}

// pollCluster reads the cluster until check returns nil, and returns the last view.
// It retries while the API is down, and logs each new notice once.
func (a Admin) pollCluster(ctx context.Context, last clusterView, w Wait, what string, check func(clusterView) error) (clusterView, error) {
	// A larger cluster is polled less often, because each read costs the API server more.
	interval := cmp.Or(a.pollInterval, 500*time.Millisecond) * time.Duration(1+len(last.objects.Nodes)/50)
	var logged []string
	down := false
	err := wait.Options{Interval: interval, Timeout: w.Timeout}.Until(ctx, what, func(ctx context.Context) error {
		view, err := a.readCluster(ctx)
		if err != nil {
			if !down && ctx.Err() == nil {
				a.logf("! %s; trying again", ui.SafeLine(err.Error()))
			}
			down = true
			return err
		}
		last, down = view, false
		notices := view.notices()
		for _, notice := range notices {
			if !slices.Contains(logged, notice) {
				a.logf("! %s", notice)
			}
		}
		logged = notices
		return check(view)
	})
	return last, err
}

// RolloutProgress reads the cluster once, and reports on the rollout of the main kubelet DaemonSet.
// The rollout is done once each node is done or away.
// detail is one line of progress. failed is set if the rollout has failed, and err if the cluster could not be read.
func RolloutProgress(ctx context.Context, client kubernetes.Interface) (done bool, detail string, failed, err error) {
	view, err := Admin{Client: client}.readCluster(ctx)
	if err != nil {
		return false, "", nil, err
	}
	if set := view.daemonSet(names.Kubelet); set == nil || set.DeletionTimestamp != nil {
		return false, "", hint.Errorf("DaemonSet %s/%s has been deleted", names.Namespace, names.Kubelet).
			Fix("apply it again, from manifests/kubelet.yaml in the asset directory"), nil
	}
	nodes := rolloutGoal{includes: func(n nodeRollout) bool { return n.set.Name == names.Kubelet }}.nodes(view)
	left, away := describeUnfinished(nodes), namesInState(nodes, rollout.StateAway)
	detail = fmt.Sprintf("done on %d of %s", len(nodes)-len(left)-len(away), countNodes(len(nodes)))
	if len(left) > 0 {
		detail += "; " + joinFirstFew(append(view.notices(), left...), "; ")
	}
	if len(away) > 0 {
		detail += "; away: " + joinFirstFew(away, ", ")
	}
	return len(left) == 0, detail, rolloutFailure(nodes, ""), nil
}
