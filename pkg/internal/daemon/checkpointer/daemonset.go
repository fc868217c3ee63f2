package checkpointer

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
)

const (
	// listPatience is short because every other checkpoint waits meanwhile.
	listPatience = time.Second
	stopGrace    = 2 * time.Second
)

// daemonSet is the checkpointer's work for one DaemonSet.
type daemonSet struct {
	*checkpointer
	name  string
	state checkpoint.State

	stored podcopy.Stored
	// stamp tells whether the pod has changed since it was last copied.
	stamp    string
	mendedAt time.Time
	// tag is that of the static pod in place, if any.
	tag    string
	logged string
}

func (c *checkpointer) track(name string) {
	d := &daemonSet{checkpointer: c, name: name}
	kept, err := d.file().Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.Log.Error("a checkpoint is lost until its pod is proven again", "name", name, "error", err)
	}
	d.stored, d.tag = kept, d.findTag()
	c.sets[name] = d
}

// step makes one decision and carries it out. A DaemonSet with no pod and no checkpoint no longer exists.
func (d *daemonSet) step(ctx context.Context, pods []*corev1.Pod, known bool) (state report.Checkpoint, exists bool) {
	copies := d.copies(ctx, pods, known)
	seen := checkpoint.Observation{
		Traits: d.traits(), Ledger: d.stored.Ledger, RuntimeKnown: true, Active: d.active(), Verdict: d.verdict(),
	}
	seen.Absent = known && len(pods) == 0 && !seen.ControlPlane && d.confirmAbsent(ctx)
	seen.RoleLost = known && len(pods) == 0 && seen.ControlPlane && d.API.RoleLost(ctx)
	for _, c := range copies {
		seen.Copies = append(seen.Copies, c.Copy)
	}
	var actions checkpoint.Actions
	d.state, actions = checkpoint.Decide(d.state, seen, time.Now())

	saveErr := d.save(ctx, actions, find(copies, actions.Keep))
	if d.stored.Ledger != seen.Ledger {
		// The gate follows in the next decision, which sees the checkpoint on disk.
		d.Changed.Raise()
	}
	// A disk that takes no checkpoint would not take the static pod back either.
	if saveErr != nil && !podcopy.Unsupported(saveErr) && actions.Active == "" {
		actions.Active = seen.Active
	}
	standInErr := d.activate(actions.Active)
	for _, uid := range actions.Stop {
		d.stop(ctx, find(copies, uid))
	}
	for _, gate := range actions.Gates {
		d.API.SetGate(gate.UID, gate.Proven, find(copies, gate.UID).trouble)
	}

	state = d.describe(copies, actions, errors.Join(saveErr, standInErr))
	return state, len(pods) > 0 || d.stored.Ledger != (checkpoint.Ledger{})
}

func (d *daemonSet) traits() checkpoint.Traits {
	current, saved := d.stored.Snapshots[d.stored.Ledger.Current.Revision]
	return checkpoint.Traits{
		ControlPlane: slices.Contains(names.ControlPlane(), d.name),
		Elected:      d.name == names.ControllerManager || d.name == names.Scheduler,
		Exclusive:    saved && current.Exclusive(),
		Slowness:     d.Settings.Seat.Slowness(),
	}
}

// verdict leaves out what the controller found of another node's leader.
func (d *daemonSet) verdict() checkpoint.Verdict {
	verdict := d.API.Verdicts()[d.name]
	if host, _ := os.Hostname(); verdict.Host != "" && !strings.EqualFold(verdict.Host, host) {
		return checkpoint.Verdict{}
	}
	return checkpoint.Verdict{Working: verdict.Working, Began: verdict.Began}
}

// confirmAbsent asks afresh: a watch that has lost its server shows the past.
func (d *daemonSet) confirmAbsent(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	pods, err := d.API.ListPods(ctx)
	return err == nil && len(podsOf(d.name, pods)) == 0
}

func (d *daemonSet) stop(ctx context.Context, c podCopy) {
	for _, container := range c.running {
		d.Log.Info("stopping a container that does not serve", "pod", container.PodName, "container", container.Name)
		if err := d.Runtime.Stop(ctx, container.ID, stopGrace); err != nil {
			d.Log.Warn("could not stop it", "pod", container.PodName, "error", err)
		}
	}
}

func (d *daemonSet) describe(copies []podCopy, actions checkpoint.Actions, failure error) report.Checkpoint {
	ledger := d.stored.Ledger
	state := report.Checkpoint{
		Name: d.name, Revision: ledger.Current.Revision, Previous: ledger.Previous.Revision,
		ServedBy: report.ByNobody, Active: d.tag != "", Settled: actions.Settled && failure == nil,
	}
	for _, c := range copies {
		switch {
		case c.Listed && string(c.pod.UID) == ledger.Rejected:
			state.Problem = "pod " + c.pod.Name + " led and did no work, so the revision before it runs"
		case c.Health != checkpoint.Healthy:
			if c.Listed && !c.Leaving {
				state.Problem = "pod " + c.pod.Name + ": " + cmp.Or(c.trouble, "it is starting")
			}
		case !c.StandIn && !c.Leaving:
			state.ServedBy = report.ByPod
		case c.StandIn && state.ServedBy == report.ByNobody:
			state.ServedBy = report.ByCheckpoint
		}
	}
	if failure != nil {
		state.Problem = failure.Error()
		if state.Problem != d.logged {
			d.Log.Warn("could not keep a checkpoint", "name", d.name, "error", failure)
		}
	}
	d.logged = state.Problem
	return state
}
