package diagnose

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// maxObjects bounds each list in an archive.
const maxObjects = 1000

// Each strip function copies an API object with only the fields that an archive may hold.
// The redactor then removes the secrets from its commands and environment variables.

func stripMeta(meta metav1.ObjectMeta) metav1.ObjectMeta {
	kept := []string{
		names.StatusAnnotation, names.RolloutAnnotation, names.CordonAnnotation, names.CheckpointAnnotation, names.HealthAnnotation,
		names.DrainAnnotation, "kubernetes.io/config.source",
	}
	annotations := map[string]string{}
	for key, value := range meta.Annotations {
		annotations[key] = removed
		if slices.Contains(kept, key) {
			annotations[key] = value
		}
	}
	return metav1.ObjectMeta{
		Name: meta.Name, UID: meta.UID, Generation: meta.Generation, Labels: meta.Labels, Annotations: annotations,
		CreationTimestamp: meta.CreationTimestamp, DeletionTimestamp: meta.DeletionTimestamp, OwnerReferences: meta.OwnerReferences,
	}
}

func stripPodSpec(spec corev1.PodSpec) corev1.PodSpec {
	return corev1.PodSpec{
		NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
		HostNetwork: spec.HostNetwork, PriorityClassName: spec.PriorityClassName, ReadinessGates: spec.ReadinessGates,
		InitContainers: stripAll(spec.InitContainers, stripContainer), Containers: stripAll(spec.Containers, stripContainer),
		Volumes: stripAll(spec.Volumes, func(v corev1.Volume) corev1.Volume {
			source := corev1.VolumeSource{HostPath: v.HostPath, ConfigMap: v.ConfigMap, Secret: v.Secret, EmptyDir: v.EmptyDir}
			return corev1.Volume{Name: v.Name, VolumeSource: source}
		}),
	}
}

func stripContainer(c corev1.Container) corev1.Container {
	return corev1.Container{
		Name: c.Name, Image: c.Image, Command: c.Command, Args: c.Args, Env: c.Env,
		Ports: c.Ports, Resources: c.Resources, VolumeMounts: c.VolumeMounts,
	}
}

// stripContainerStatus also removes termination messages, which are whatever the container wrote.
func stripContainerStatus(s corev1.ContainerStatus) corev1.ContainerStatus {
	s = *s.DeepCopy()
	for _, ended := range []*corev1.ContainerStateTerminated{s.State.Terminated, s.LastTerminationState.Terminated} {
		if ended != nil && ended.Message != "" {
			ended.Message = removed
		}
	}
	if waiting := s.State.Waiting; waiting != nil && quotesContainer(waiting.Reason) {
		waiting.Message = removed
	}
	return corev1.ContainerStatus{
		Name: s.Name, State: s.State, LastTerminationState: s.LastTerminationState, Ready: s.Ready, RestartCount: s.RestartCount,
		Image: s.Image, ImageID: s.ImageID, ContainerID: s.ContainerID,
	}
}

// quotesContainer reports whether messages with that reason may hold the command or the output of a probe or a hook.
func quotesContainer(reason string) bool {
	return reason == "Unhealthy" || reason == "ProbeWarning" || strings.Contains(reason, "Hook")
}

func stripPod(pod corev1.Pod) corev1.Pod {
	s := pod.Status
	return corev1.Pod{ObjectMeta: stripMeta(pod.ObjectMeta), Spec: stripPodSpec(pod.Spec), Status: corev1.PodStatus{
		Phase: s.Phase, Reason: s.Reason, Message: s.Message, Conditions: s.Conditions, HostIP: s.HostIP, PodIP: s.PodIP, StartTime: s.StartTime,
		InitContainerStatuses: stripAll(s.InitContainerStatuses, stripContainerStatus),
		ContainerStatuses:     stripAll(s.ContainerStatuses, stripContainerStatus),
	}}
}

func stripDaemonSet(set appsv1.DaemonSet) appsv1.DaemonSet {
	return appsv1.DaemonSet{ObjectMeta: stripMeta(set.ObjectMeta), Status: set.Status, Spec: appsv1.DaemonSetSpec{
		Selector: set.Spec.Selector, UpdateStrategy: set.Spec.UpdateStrategy,
		Template: corev1.PodTemplateSpec{ObjectMeta: stripMeta(set.Spec.Template.ObjectMeta), Spec: stripPodSpec(set.Spec.Template.Spec)},
	}}
}

func stripNode(n corev1.Node) corev1.Node {
	s := n.Status
	return corev1.Node{
		ObjectMeta: stripMeta(n.ObjectMeta),
		Spec:       corev1.NodeSpec{PodCIDRs: n.Spec.PodCIDRs, Unschedulable: n.Spec.Unschedulable, Taints: n.Spec.Taints},
		Status: corev1.NodeStatus{
			Capacity: s.Capacity, Allocatable: s.Allocatable, Conditions: s.Conditions, Addresses: s.Addresses, NodeInfo: s.NodeInfo,
		},
	}
}

func stripEvent(e corev1.Event) corev1.Event {
	if quotesContainer(e.Reason) {
		e.Message = removed
	}
	return corev1.Event{
		InvolvedObject: e.InvolvedObject, Type: e.Type, Reason: e.Reason, Message: e.Message, Source: e.Source,
		Count: e.Count, FirstTimestamp: e.FirstTimestamp, LastTimestamp: e.LastTimestamp, EventTime: e.EventTime,
	}
}

// stripAll returns stripped copies of the first maxObjects items.
func stripAll[T any](items []T, strip func(T) T) []T {
	var copies []T
	for _, item := range items[:min(len(items), maxObjects)] {
		copies = append(copies, strip(item))
	}
	return copies
}

// objectEntries returns the pods and Events for an archive, which Gather does not list.
func objectEntries(client kubernetes.Interface) []archiveEntry {
	events := func(namespace, fields string) func(context.Context) (any, error) {
		return func(ctx context.Context) (any, error) {
			list, err := client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{Limit: maxObjects, FieldSelector: fields})
			if err != nil {
				return nil, err
			}
			return stripAll(list.Items, stripEvent), nil
		}
	}
	return []archiveEntry{
		{"cluster/pods.json", func(ctx context.Context) (any, error) {
			list, err := client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{Limit: maxObjects})
			if err != nil {
				return nil, err
			}
			return stripAll(list.Items, stripPod), nil
		}},
		{"cluster/events.json", events(names.Namespace, "")},
		{"cluster/node-events.json", events(metav1.NamespaceDefault, "involvedObject.kind=Node")},
	}
}
