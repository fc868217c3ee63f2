package drain

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// Holder is the part of bootlet that has taken a node out of service. Only one has nodes out at a time.
type Holder string

// The holders, as the annotations of a Node spell them.
const (
	Rollout Holder = "kubelet-rollout"
	Reboot  Holder = "reboot"
	Removal Holder = "node-remove"
)

// MarkOf names the holder that has marked a Node, even if someone has uncordoned it since.
func MarkOf(node *corev1.Node) Holder {
	return Holder(cmp.Or(node.Annotations[names.CordonAnnotation], node.Annotations[names.DrainAnnotation]))
}

// HolderOf is empty for a node that bootlet does not have out. So `kubectl uncordon` ends the hold of a command that was killed.
func HolderOf(node *corev1.Node) Holder {
	if !node.Spec.Unschedulable {
		return ""
	}
	return MarkOf(node)
}

// Blocker returns one of nodes that keeps by from taking target out, or nil.
// Removing a node that is not Ready costs no capacity, so that waits for nobody, and no other node waits for it.
func Blocker(nodes []*corev1.Node, target *corev1.Node, by Holder) *corev1.Node {
	if by == Removal && !kubeobject.IsNodeReady(target) {
		return nil
	}
	for _, node := range nodes {
		holder := HolderOf(node)
		if holder != "" && holder != by && (holder != Removal || kubeobject.IsNodeReady(node) || node.Name == target.Name) {
			return node
		}
	}
	return nil
}

// Awaited says what must end before a blocker is back, as the object of "waiting for".
func Awaited(blocker *corev1.Node) string {
	switch HolderOf(blocker) {
	case Reboot:
		return "the reboot of " + blocker.Name
	case Removal:
		return "the removal of " + blocker.Name + " (if that was interrupted, run it again, or 'kubectl uncordon " + blocker.Name + "')"
	case Rollout:
		return "the kubelet rollout, which has " + blocker.Name + " drained"
	}
	return blocker.Name + " to be uncordoned"
}
