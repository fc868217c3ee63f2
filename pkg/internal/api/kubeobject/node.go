package kubeobject

import (
	"slices"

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

// InternalIP is a Node's first such address, or empty.
func InternalIP(object *corev1.Node) string {
	if i := slices.IndexFunc(object.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP }); i >= 0 {
		return object.Status.Addresses[i].Address
	}
	return ""
}

func IsNodeReady(node *corev1.Node) bool {
	ready, _ := NodeReady(node)
	return ready == corev1.ConditionTrue
}
