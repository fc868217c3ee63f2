package kube

import (
	corev1 "k8s.io/api/core/v1"
)

// NodeReady reads a Node's Ready condition.
func NodeReady(object *corev1.Node) (ready corev1.ConditionStatus, why string) {
	for _, condition := range object.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status, condition.Message
		}
	}
	return corev1.ConditionUnknown, "its kubelet has not reported"
}
