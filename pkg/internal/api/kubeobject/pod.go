package kubeobject

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// PodReady reads a pod's Ready condition.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

// OfPresentTemplate reports whether the pod was made since the DaemonSet's last change.
func OfPresentTemplate(pod *corev1.Pod, set *appsv1.DaemonSet) bool {
	return pod.Labels["pod-template-generation"] == set.Annotations[appsv1.DeprecatedTemplateGeneration]
}
