// Package kubeobject reads conditions and other facts from Nodes and pods.
package kubeobject

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// NodeReady returns the status and the message of a Node's Ready condition. It is Unknown if the Node has none.
func NodeReady(object *corev1.Node) (ready corev1.ConditionStatus, why string) {
	for _, condition := range object.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status, condition.Message
		}
	}
	return corev1.ConditionUnknown, "its kubelet has not reported"
}

// InternalIP returns a Node's first InternalIP address, or "".
func InternalIP(object *corev1.Node) string {
	for _, address := range object.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}

// IsNodeReady reports whether a Node's Ready condition is True.
func IsNodeReady(node *corev1.Node) bool {
	ready, _ := NodeReady(node)
	return ready == corev1.ConditionTrue
}

// PodReady reports whether a pod's Ready condition is True.
func PodReady(pod *corev1.Pod) bool {
	return PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// PodCondition returns a pod's condition of that type, or the zero value.
func PodCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// LimitRangeNote says which limits a LimitRange has given a pod, as a clause that follows another. It is empty if there are none.
// Such a limit is in no template, so its owner would not look for it.
func LimitRangeNote(pod *corev1.Pod) string {
	if !strings.Contains(pod.Annotations[LimitRangerAnnotation], "limit for") || len(pod.Spec.Containers) == 0 {
		return ""
	}
	var limits []string
	for name, amount := range pod.Spec.Containers[0].Resources.Limits {
		limits = append(limits, fmt.Sprintf("%s=%s", name, &amount))
	}
	slices.Sort(limits)
	return fmt.Sprintf("; a LimitRange has set its limits to %s: see 'kubectl -n %s get limitrange', then delete the pod",
		strings.Join(limits, ","), pod.Namespace)
}

// LimitRangerAnnotation is where the API server notes what a LimitRange has added to a pod.
const LimitRangerAnnotation = "kubernetes.io/limit-ranger"

// HasCurrentTemplate reports whether the pod was made from the DaemonSet's current pod template.
func HasCurrentTemplate(pod *corev1.Pod, set *appsv1.DaemonSet) bool {
	return pod.Labels["pod-template-generation"] == set.Annotations[appsv1.DeprecatedTemplateGeneration]
}

// Pointers returns a pointer to each item of an API list.
func Pointers[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}

// CheckDeploymentRolledOut returns an error until all of a Deployment's pods are of its present template, and available.
func CheckDeploymentRolledOut(d *appsv1.Deployment) error {
	s := d.Status
	if s.ObservedGeneration < d.Generation || s.UpdatedReplicas < s.Replicas || s.AvailableReplicas < ptr.Deref(d.Spec.Replicas, 1) {
		return fmt.Errorf("%d of %d pods are new, and %d available", s.UpdatedReplicas, s.Replicas, s.AvailableReplicas)
	}
	return nil
}
