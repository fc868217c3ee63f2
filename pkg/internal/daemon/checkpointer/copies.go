package checkpointer

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

// podCopy is a checkpoint.Copy with what is needed to act on it.
type podCopy struct {
	checkpoint.Copy
	// pod is nil unless the copy is Listed.
	pod     *corev1.Pod
	running []cri.Container
	// trouble says why it is not healthy.
	trouble string
}

func find(copies []podCopy, uid string) podCopy {
	if i := slices.IndexFunc(copies, func(c podCopy) bool { return c.UID == uid }); i >= 0 {
		return copies[i]
	}
	return podCopy{}
}

// copies joins what the API lists with what the runtime runs.
func (d *daemonSet) copies(ctx context.Context, pods []*corev1.Pod, known bool) []podCopy {
	var copies []podCopy
	for _, container := range d.containers {
		uid := container.PodUID
		if !container.Running || find(copies, uid).UID != "" ||
			slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return string(pod.UID) == uid }) {
			continue
		}
		if tag := d.tagOf(container.PodName); tag != "" {
			standIn := checkpoint.Copy{UID: uid, Revision: d.revisionOf(tag), StandIn: true}
			// Beside the static pod in place, an earlier one of the same revision is a stray.
			if tag != d.tag && standIn.Revision == d.active() {
				standIn.Revision = ""
			}
			copies = append(copies, d.unlisted(ctx, standIn))
		}
		// The ledger knows a real pod that the API cannot be asked about, or has dropped.
		for _, entry := range []checkpoint.Entry{d.stored.Ledger.Previous, d.stored.Ledger.Current} {
			if entry.Pod == uid {
				copies = append(copies, d.unlisted(ctx, checkpoint.Copy{UID: uid, Revision: entry.Revision, Leaving: known}))
			}
		}
	}
	for _, pod := range pods {
		copies = append(copies, d.listed(ctx, pod))
	}
	return copies
}

func (d *daemonSet) listed(ctx context.Context, pod *corev1.Pod) podCopy {
	ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	c := podCopy{pod: pod, Copy: checkpoint.Copy{
		UID: string(pod.UID), Revision: pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey],
		Listed: true, Leaving: pod.DeletionTimestamp != nil || ended,
	}}
	health := pod.Annotations[names.HealthAnnotation]
	d.examine(ctx, &c, pod.Spec.Containers, health)
	switch {
	case c.Run == "" || health != "":
	case d.traits().ControlPlane:
		c.Health, c.trouble = checkpoint.Unhealthy, "without the annotation "+names.HealthAnnotation+" it cannot be proven"
	case !passesProbes(pod):
		c.Health, c.trouble = checkpoint.Unhealthy, "it is not Ready"
	}
	return c
}

func (d *daemonSet) unlisted(ctx context.Context, base checkpoint.Copy) podCopy {
	c := podCopy{Copy: base}
	if kept, ok := d.stored.Snapshots[c.Revision]; ok {
		d.examine(ctx, &c, kept.Pod.Spec.Containers, kept.Health)
		return c
	}
	// A stray only has to be found, so that it can be stopped.
	c.Run, c.running = c.UID, d.runningIn(c.UID)
	return c
}

// examine fills in whether the copy's containers all run, and how the first one answers at health.
func (d *daemonSet) examine(ctx context.Context, c *podCopy, containers []corev1.Container, health string) {
	c.running = d.runningIn(c.UID)
	var ids []string
	for _, wanted := range containers {
		i := slices.IndexFunc(c.running, func(running cri.Container) bool { return running.Name == wanted.Name })
		if i < 0 {
			c.Health, c.trouble = checkpoint.Unhealthy, "container "+wanted.Name+" is not running"
			return
		}
		ids = append(ids, c.running[i].ID)
	}
	c.Run = strings.Join(ids, "")
	c.Health = checkpoint.Healthy
	if health != "" {
		got := d.probes.ask(ctx, ids[0], health)
		c.Health, c.Deaf, c.trouble = got.health, got.deaf, got.trouble
	}
}

func (c *checkpointer) runningIn(podUID string) []cri.Container {
	return slices.DeleteFunc(slices.Clone(c.containers), func(other cri.Container) bool { return !other.Running || other.PodUID != podUID })
}

// passesProbes trusts the API only for what the runtime cannot show.
func passesProbes(pod *corev1.Pod) bool {
	for _, container := range pod.Spec.Containers {
		probed := container.ReadinessProbe != nil || container.StartupProbe != nil
		if probed && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
			return status.Name == container.Name && status.Ready
		}) {
			return false
		}
	}
	return true
}
