package podcopy

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

const (
	kubeletAnnotationPrefix = "kubernetes.io/config."
	// tokenVolume, with a random suffix, names the default token mount.
	tokenVolume = "kube-api-access"
)

// buildCopy builds a Copy, except for its digest. It changes none of its arguments.
func buildCopy(name string, original *corev1.Pod, volumes []Volume, running map[string]Container) (Copy, error) {
	c := Copy{Name: name, Health: healthOf(original), Pod: staticPodFrom(name, original), Volumes: slices.Clone(volumes)}
	for i, volume := range c.Volumes {
		if strings.HasPrefix(volume.Name, tokenVolume+"-") {
			c.Volumes[i].Name = c.freeVolumeName(tokenVolume)
		}
		for _, container := range containersOf(c.Pod) {
			for j := range container.VolumeMounts {
				if mount := &container.VolumeMounts[j]; mount.Name == volume.Name {
					mount.Name, mount.ReadOnly = c.Volumes[i].Name, true
				}
			}
		}
	}
	var problems []error
	for _, container := range containersOf(c.Pod) {
		container.Image = cmp.Or(running[container.Name].Image, container.Image)
		container.ImagePullPolicy = corev1.PullIfNotPresent
		problems = append(problems, c.resolveEnv(container, original, running[container.Name].Details))
		// Such a checkpoint is stopped only once its replacement is proven, so it needs no shutdown delay.
		if c.Health != "" {
			container.Command = cmdline.WithoutShutdownDelay(container.Command)
			container.Args = cmdline.WithoutShutdownDelay(container.Args)
		}
	}
	return c, errors.Join(problems...)
}

// staticPodFrom copies a pod without the fields that tie it to the API, the scheduler or its DaemonSet.
func staticPodFrom(name string, original *corev1.Pod) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name + "-checkpoint", Namespace: original.Namespace,
			// With the original's labels, its DaemonSet and Services would adopt the mirror pod.
			Labels:      map[string]string{names.CheckpointOfLabel: name},
			Annotations: maps.Clone(original.Annotations),
		},
		Spec: *original.Spec.DeepCopy(),
	}
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool { return isInstanceAnnotation(key) })

	spec := &pod.Spec
	spec.EphemeralContainers = nil
	spec.Volumes = slices.DeleteFunc(usedVolumes(pod), func(volume corev1.Volume) bool { return kubeletPluginOf(volume) != "" })
	spec.NodeName, spec.NodeSelector, spec.Affinity = "", nil, nil
	spec.SchedulerName, spec.SchedulingGates, spec.TopologySpreadConstraints = "", nil, nil
	spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	spec.ServiceAccountName, spec.DeprecatedServiceAccount, spec.ImagePullSecrets = "", "", nil
	spec.AutomountServiceAccountToken, spec.EnableServiceLinks = new(false), new(false)
	spec.ReadinessGates, spec.Overhead = nil, nil
	return pod
}

// isInstanceAnnotation reports whether an annotation applies only to the original pod: one of bootlet or the
// kubelet, or one in which a network plugin records the pod's address.
func isInstanceAnnotation(annotation string) bool {
	return slices.ContainsFunc([]string{
		"bootlet.io/", kubeletAnnotationPrefix,
		"cni.projectcalico.org/podIP", "cni.projectcalico.org/containerID", "k8s.v1.cni.cncf.io/network-status",
	}, func(prefix string) bool { return strings.HasPrefix(annotation, prefix) })
}

// containersOf returns pointers to the pod's init containers and containers.
func containersOf(pod *corev1.Pod) []*corev1.Container {
	return append(kubeobject.Pointers(pod.Spec.InitContainers), kubeobject.Pointers(pod.Spec.Containers)...)
}

// freeVolumeName returns name, made longer if a volume already has it.
func (c Copy) freeVolumeName(name string) string {
	for slices.ContainsFunc(c.Volumes, func(v Volume) bool { return v.Name == name }) ||
		slices.ContainsFunc(c.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }) {
		name += "0"
	}
	return name
}
