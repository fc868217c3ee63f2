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

// podInstance is one pod of a DaemonSet on this node, or a checkpoint's static pod, with its running containers.
type podInstance struct {
	checkpoint.Copy
	// pod is nil unless the copy is Listed.
	pod     *corev1.Pod
	running []cri.Container
	// problem says why it is not healthy.
	problem string
}

// findInstance returns the instance with that UID, or the zero one.
func findInstance(instances []podInstance, uid string) podInstance {
	if i := slices.IndexFunc(instances, func(c podInstance) bool { return c.UID == uid }); i >= 0 {
		return instances[i]
	}
	return podInstance{}
}

// instances returns the DaemonSet's pods that the API lists, and the pods and static pods that only the runtime shows.
func (d *daemonSet) instances(ctx context.Context, pods []*corev1.Pod, known bool) []podInstance {
	var instances []podInstance
	for _, container := range d.containers {
		uid := container.PodUID
		if !container.Running || findInstance(instances, uid).UID != "" ||
			slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return string(pod.UID) == uid }) {
			continue
		}
		if tag := d.tagOf(container.PodName); tag != "" {
			static := checkpoint.Copy{UID: uid, Revision: d.revisionOf(tag), Static: true}
			// An earlier static pod of the active revision is an orphan. With no revision, it is stopped.
			if tag != d.tag && static.Revision == d.activeRevision() {
				static.Revision = ""
			}
			instances = append(instances, d.unlistedInstance(ctx, static))
		}
		// The stored history identifies a real pod while the API is unreachable, or after the API has deleted it.
		for _, entry := range []checkpoint.Entry{d.stored.History.Previous, d.stored.History.Current} {
			if entry.Pod == uid {
				instances = append(instances, d.unlistedInstance(ctx, checkpoint.Copy{UID: uid, Revision: entry.Revision, Terminating: known}))
			}
		}
	}
	for _, pod := range pods {
		instances = append(instances, d.listedInstance(ctx, pod))
	}
	return instances
}

// listedInstance returns the instance of a pod that the API lists, with its health.
func (d *daemonSet) listedInstance(ctx context.Context, pod *corev1.Pod) podInstance {
	ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	c := podInstance{pod: pod, Copy: checkpoint.Copy{
		UID: string(pod.UID), Revision: pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey],
		Listed: true, Terminating: pod.DeletionTimestamp != nil || ended,
	}}
	health := pod.Annotations[names.HealthAnnotation]
	d.checkHealth(ctx, &c, pod.Spec.Containers, health)
	switch {
	case c.Run == "" || health != "":
	case d.traits().ControlPlane:
		c.Health, c.problem = checkpoint.Unhealthy, "without the annotation "+names.HealthAnnotation+" it cannot be proven"
	case !passesProbes(pod):
		c.Health, c.problem = checkpoint.Unhealthy, "it is not Ready"
	}
	return c
}

// unlistedInstance returns the instance of a pod that only the runtime shows. Its health is checked against the
// stored copy of its revision.
func (d *daemonSet) unlistedInstance(ctx context.Context, base checkpoint.Copy) podInstance {
	c := podInstance{Copy: base}
	if kept, ok := d.stored.Copies[c.Revision]; ok {
		d.checkHealth(ctx, &c, kept.Pod.Spec.Containers, kept.Health)
		return c
	}
	// An orphan needs no health check, only its containers, so that it can be stopped.
	c.Run, c.running = c.UID, d.runningIn(c.UID)
	return c
}

// checkHealth sets c's health: all its containers must run, and the first must answer at the URL health, if that is given.
func (d *daemonSet) checkHealth(ctx context.Context, c *podInstance, containers []corev1.Container, health string) {
	c.running = d.runningIn(c.UID)
	var ids []string
	for _, wanted := range containers {
		i := slices.IndexFunc(c.running, func(running cri.Container) bool { return running.Name == wanted.Name })
		if i < 0 {
			c.Health, c.problem = checkpoint.Unhealthy, "container "+wanted.Name+" is not running"
			return
		}
		ids = append(ids, c.running[i].ID)
	}
	c.Run = strings.Join(ids, "")
	c.Health = checkpoint.Healthy
	if health != "" {
		got := d.probes.lastResult(ctx, ids[0], health)
		c.Health, c.NotAccepting, c.problem = got.health, got.notAccepting, got.problem
	}
}

// runningIn returns the running containers of one pod.
func (c *checkpointer) runningIn(podUID string) []cri.Container {
	return slices.DeleteFunc(slices.Clone(c.containers), func(other cri.Container) bool { return !other.Running || other.PodUID != podUID })
}

// passesProbes reports whether each container with a readiness or startup probe is Ready. Only that is read from
// the pod's status, since the runtime cannot show it.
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
