// Package drain decides when a node may be drained, and what a drain would evict and delete. It makes no API calls.
package drain

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// Holder is the part of bootlet that has taken a node out of service. Only one holder at a time has nodes out of service.
type Holder string

// The holders, as the annotations of a Node spell them.
const (
	Rollout Holder = "kubelet-rollout"
	Reboot  Holder = "reboot"
	Removal Holder = "node-remove"
)

// AnnotatedHolder returns the holder named in a Node's annotations, even if someone has uncordoned the Node since.
func AnnotatedHolder(node *corev1.Node) Holder {
	return Holder(cmp.Or(node.Annotations[names.CordonAnnotation], node.Annotations[names.DrainAnnotation]))
}

// HolderOf returns the holder that has a node out of service, or "". An uncordoned node has none, so that
// `kubectl uncordon` ends the hold of a command that was killed.
func HolderOf(node *corev1.Node) Holder {
	if !node.Spec.Unschedulable {
		return ""
	}
	return AnnotatedHolder(node)
}

// Blocker returns a node that another holder has out of service, which keeps by from taking target out, or nil.
// Removing a node that is not Ready costs no capacity, so it is never blocked, and it blocks no other node.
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

// DescribeBlocker describes what must end before a Blocker is back in service, to follow the words "waiting for".
func DescribeBlocker(blocker *corev1.Node) string {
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
