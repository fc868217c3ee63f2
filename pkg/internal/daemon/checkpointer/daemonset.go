package checkpointer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const (
	// listTimeout bounds confirmAbsent. It is short because every other checkpoint waits meanwhile.
	listTimeout = time.Second
	stopGrace   = 2 * time.Second
)

// daemonSet is the checkpointer's state for one DaemonSet.
type daemonSet struct {
	*checkpointer
	name  string
	state checkpoint.State

	stored podcopy.Stored
	// stamp tells whether the pod has changed since it was last copied.
	stamp     string
	writtenAt time.Time
	// tag is the tag of the active static pod, if there is one.
	tag    string
	logged string
}

// trackDaemonSet adds a DaemonSet, with the checkpoint and the static pod that an earlier agent has left.
func (c *checkpointer) trackDaemonSet(name string) {
	d := &daemonSet{checkpointer: c, name: name}
	kept, err := d.file().Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.Log.Error("a checkpoint is lost until its pod is proven again", "name", name, "error", err)
	}
	d.stored, d.tag = kept, d.findTag()
	c.sets[name] = d
}

// sync makes one decision and carries it out. exists is false once the DaemonSet has no pod and no checkpoint on this node.
func (d *daemonSet) sync(ctx context.Context, pods []*corev1.Pod, known bool) (state report.Checkpoint, exists bool) {
	instances := d.instances(ctx, pods, known)
	seen := checkpoint.Observation{
		Traits: d.traits(), History: d.stored.History, RuntimeKnown: true, Active: d.activeRevision(), LeaderProbe: d.leaderResult(),
	}
	seen.Absent = known && len(pods) == 0 && !seen.ControlPlane && d.confirmAbsent(ctx)
	seen.RoleLost = known && len(pods) == 0 && seen.ControlPlane && d.API.RoleLost(ctx)
	for _, c := range instances {
		seen.Copies = append(seen.Copies, c.Copy)
	}
	var actions checkpoint.Actions
	d.state, actions = checkpoint.Decide(d.state, seen, time.Now())

	saveErr := d.saveCheckpoint(ctx, actions, findInstance(instances, actions.SourcePod))
	if d.stored.History != seen.History {
		// The readiness gate is set by the next decision, which finds the checkpoint on disk.
		d.Changed.Raise()
	}
	// The static pod stays: a disk on which a checkpoint cannot be written may not accept the manifest again either.
	if saveErr != nil && !podcopy.IsUnsupported(saveErr) && actions.Active == "" {
		actions.Active = seen.Active
	}
	activateErr := d.activate(actions.Active)
	for _, uid := range actions.Stop {
		d.stopContainers(ctx, findInstance(instances, uid))
	}
	for _, gate := range actions.Gates {
		d.API.SetGate(gate.UID, gate.Proven, findInstance(instances, gate.UID).problem)
	}

	state = d.buildReport(instances, actions, errors.Join(saveErr, activateErr))
	return state, len(pods) > 0 || d.stored.History != (checkpoint.History{})
}

// traits returns the properties of the DaemonSet on which decisions depend.
func (d *daemonSet) traits() checkpoint.Traits {
	current, saved := d.stored.Copies[d.stored.History.Current.Revision]
	return checkpoint.Traits{
		ControlPlane: slices.Contains(names.ControlPlane(), d.name),
		Elected:      d.name == names.ControllerManager || d.name == names.Scheduler,
		Exclusive:    saved && current.UsesHostPorts(),
		Slowness:     d.Settings.Seat.SlowdownFactor(),
	}
}

// leaderResult returns the controller's last probe result for this component, unless the leader ran on another node.
func (d *daemonSet) leaderResult() checkpoint.LeaderProbe {
	result := d.API.LeaderResults()[d.name]
	if host, _ := os.Hostname(); result.Host != "" && !strings.EqualFold(result.Host, host) {
		return checkpoint.LeaderProbe{}
	}
	return checkpoint.LeaderProbe{Working: result.Working, Began: result.Began}
}

// confirmAbsent reports whether the API itself lists no pod of the DaemonSet on this node. The cache is not
// enough, since it is stale after its watch has lost the server.
func (d *daemonSet) confirmAbsent(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	pods, err := d.API.ListPods(ctx)
	return err == nil && len(podsOf(d.name, pods)) == 0
}

func (d *daemonSet) stopContainers(ctx context.Context, c podInstance) {
	for _, container := range c.running {
		d.Log.Info("stopping a container that does not serve", "pod", container.PodName, "container", container.Name)
		if err := d.Runtime.Stop(ctx, container.ID, stopGrace); err != nil {
			d.Log.Warn("could not stop the container", "pod", container.PodName, "error", err)
		}
	}
}

// buildReport returns the DaemonSet's entry in the node's report, and logs failure if it is new.
func (d *daemonSet) buildReport(instances []podInstance, actions checkpoint.Actions, failure error) report.Checkpoint {
	history := d.stored.History
	state := report.Checkpoint{
		Name: d.name, Revision: history.Current.Revision, Previous: history.Previous.Revision,
		ServedBy: report.ByNobody, Active: d.tag != "", Settled: actions.Settled && failure == nil,
	}
	for _, c := range instances {
		switch {
		case c.Listed && string(c.pod.UID) == history.Rejected:
			state.Problem = "pod " + c.pod.Name + " held the leader lease but " + d.rejection() + ", so the previous revision runs" +
				kubeobject.LimitRangeNote(c.pod)
		case c.Health != checkpoint.Healthy:
			if c.Listed && !c.Terminating {
				problem := cmp.Or(testStartFailure(c), c.problem, "it is starting")
				state.Problem = "pod " + c.pod.Name + ": " + problem + kubeobject.LimitRangeNote(c.pod)
			}
		case !c.Static && !c.Terminating:
			state.ServedBy = report.ByPod
		case c.Static && state.ServedBy == report.ByNobody:
			state.ServedBy = report.ByCheckpoint
		}
	}
	if failure != nil {
		state.Problem = failure.Error()
		if state.Problem != d.logged {
			d.Log.Warn("could not save or start a checkpoint", "name", d.name, "error", failure)
		}
	}
	d.logged = state.Problem
	return state
}

// testStartFailure returns why a pod's last container ended before its component started, or "". It returns no other part of
// the log, which may show flags.
func testStartFailure(c podInstance) string {
	for _, container := range c.pod.Status.ContainerStatuses {
		ended := rollout.FailedTermination(container)
		if ended == nil {
			continue
		} else if ended.Reason == "OOMKilled" {
			return "it ran out of memory"
		}
		if at := strings.LastIndex(ended.Message, names.TestStartFailure); at >= 0 {
			return fmt.Sprintf("it %.1000s", ui.SafeLine(ended.Message[at:]))
		}
	}
	return ""
}

// rejection says what a rejected leader has left undone. The controller's last result may be of its successor by now.
func (d *daemonSet) rejection() string {
	if missed := d.API.LeaderResults()[d.name].LastMissed; len(missed) > 0 {
		return "left out some of its work: " + missed.Rejection()
	}
	return "processed no test object"
}
