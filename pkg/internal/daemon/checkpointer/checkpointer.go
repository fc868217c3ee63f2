// Package checkpointer keeps this node's checkpoints of DaemonSet pods, and runs them when they are needed.
// It observes and acts; package checkpoint decides.
package checkpointer

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// The runtime is polled: quickly for a while after anything has changed, and slowly otherwise.
	quickPoll = 200 * time.Millisecond
	slowPoll  = 2 * time.Second
	quickFor  = 20 * time.Second

	// volumeRoot is on tmpfs, so that Secrets rest on disk only in the checkpoint's own file.
	volumeRoot = nodestate.RunDir + "/checkpoints"
)

// API is the checkpointer's view of the cluster. Only ListPods and RoleLost may wait for the API server.
type API interface {
	// Pods returns this node's cached pods. They are known once the API has answered.
	Pods() (pods []*corev1.Pod, known bool)
	ListPods(ctx context.Context) ([]*corev1.Pod, error)
	RoleLost(ctx context.Context) bool
	LeaderResults() map[string]report.LeaderResult
	SetGate(uid string, proven bool, message string)
	Warn(pod *corev1.Pod, reason, message string)
}

// Options are the checkpointer's dependencies.
type Options struct {
	Node     nodestate.Node
	Settings nodestate.Settings
	Runtime  *cri.Client
	API      API
	Log      *slog.Logger
	// Changed is raised when the API's objects change.
	Changed wait.Trigger
	// Report is called with the state of all checkpoints after each change.
	Report func([]report.Checkpoint)
}

// checkpointer is the state that all DaemonSets share, such as the runtime's last list of containers.
type checkpointer struct {
	Options
	sets       map[string]*daemonSet
	probes     *healthProbes
	pins       pins
	reported   []report.Checkpoint
	containers []cri.Container
	changedAt  time.Time
}

// Run saves checkpoints, and starts and stops their static pods, until ctx ends. It leaves every pod running when it returns.
func Run(ctx context.Context, options Options) {
	c := &checkpointer{Options: options, sets: map[string]*daemonSet{}, changedAt: time.Now()}
	c.probes = &healthProbes{Options: options, byContainer: map[string]*containerProbe{}}
	for _, file := range c.Node.CheckpointDirs().Names() {
		if name, ok := strings.CutSuffix(file, ".json"); ok {
			c.trackDaemonSet(name)
		}
	}
	c.Changed.Loop(ctx, func(ctx context.Context) time.Duration {
		if busy := c.syncAll(ctx); busy && time.Since(c.changedAt) < quickFor {
			return c.Settings.Seat.ScaleDuration(quickPoll)
		}
		return slowPoll
	})
}

// syncAll syncs every DaemonSet, and reports whether any is unsettled.
func (c *checkpointer) syncAll(ctx context.Context) (busy bool) {
	containers, err := c.Runtime.Containers(ctx, names.Namespace)
	if err != nil {
		// What runs is unknown, so nothing is started, stopped or deleted.
		c.Log.Debug("the runtime lists no containers", "error", err)
		c.changedAt = time.Now()
		return true
	}
	slices.SortFunc(containers, func(a, b cri.Container) int { return strings.Compare(a.ID, b.ID) })
	if !slices.Equal(containers, c.containers) {
		c.containers, c.changedAt = containers, time.Now()
	}
	pods, known := c.API.Pods()
	// A shutdown ends every pod, which must not count as a failure. systemd is asked only after a recent change, to
	// save an idle node the work.
	if time.Since(c.changedAt) < quickFor && systemd.ShuttingDown(ctx) {
		c.changedAt = time.Now()
		return false
	}
	for _, pod := range pods {
		if name := checkpointedAs(pod); name != "" && c.sets[name] == nil {
			c.trackDaemonSet(name)
		}
	}

	reports := []report.Checkpoint{}
	var kept []podcopy.Copy
	for _, name := range slices.Sorted(maps.Keys(c.sets)) {
		set := c.sets[name]
		state, exists := set.sync(ctx, podsOf(name, pods), known)
		if !exists {
			delete(c.sets, name)
			continue
		}
		busy = busy || !state.Settled
		reports = append(reports, state)
		for _, s := range set.stored.All() {
			kept = append(kept, s)
		}
	}
	c.probes.dropUnused()
	c.pinImages(ctx, kept)
	if c.reported == nil || !slices.Equal(reports, c.reported) {
		c.reported, c.changedAt = reports, time.Now()
		c.Report(reports)
		if err := podcopy.RemoveUnusedVolumes(volumeRoot, kept); err != nil {
			c.Log.Warn("could not remove the volumes of old checkpoints", "error", err)
		}
	}
	return busy || len(reports) == 0
}

// checkpointedAs returns the name of the pod's DaemonSet if the pod is to be checkpointed, and otherwise "".
func checkpointedAs(pod *corev1.Pod) string {
	owner := metav1.GetControllerOf(pod)
	// The kubelet's checkpoint is the system kubelet, and needs no static pod.
	if owner == nil || owner.Kind != "DaemonSet" || names.IsKubelet(owner.Name) {
		return ""
	}
	if pod.Annotations[names.CheckpointAnnotation] != "true" && !slices.Contains(names.ControlPlane(), owner.Name) {
		return ""
	}
	return owner.Name
}

// podsOf lists a DaemonSet's pods, oldest first.
func podsOf(name string, pods []*corev1.Pod) []*corev1.Pod {
	own := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return checkpointedAs(pod) != name })
	slices.SortFunc(own, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return own
}
