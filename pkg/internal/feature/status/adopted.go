package status

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

func isAdoptedNode(node corev1.Node) bool { return node.Labels[names.AdoptedLabel] == "true" }

// DaemonSet returns the DaemonSet of that name in kube-system.
func (f Observation) DaemonSet(name string) (appsv1.DaemonSet, bool) {
	if i := slices.IndexFunc(f.DaemonSets, func(set appsv1.DaemonSet) bool { return set.Name == name }); i >= 0 {
		return f.DaemonSets[i], true
	}
	return appsv1.DaemonSet{}, false
}

// Adopted reports whether the control plane is kubeadm's.
// A node can set its own labels, so they count only if there is neither a kubelet DaemonSet nor a self-hosted API server.
func (f Observation) Adopted() bool {
	if f.Local != nil && f.Local.Adopted {
		return true
	}
	if set, found := f.DaemonSet(names.Kubelet); found {
		return set.Labels[names.AdoptedLabel] == "true"
	}
	_, selfHosted := f.DaemonSet(names.APIServer)
	return !selfHosted && slices.ContainsFunc(f.Nodes, isAdoptedNode)
}

// IsUnmanaged reports whether bootlet does not manage n, because n is in an adopted cluster and has not been adopted itself.
func (f Observation) IsUnmanaged(n corev1.Node) bool {
	return f.Adopted() && !isAdoptedNode(n) && (f.Local == nil || f.Local.Name != n.Name)
}

// evaluateAdoptedKubelets returns the state of the kubelet DaemonSet, which is bootlet's only component in an adopted cluster.
func evaluateAdoptedKubelets(f Observation) Component {
	component := Component{Name: names.Kubelet}
	switch set, found := f.DaemonSet(names.Kubelet); {
	case !found:
		component.Message = "its DaemonSet is missing; run bootlet adopt on a control-plane node"
	case !slices.ContainsFunc(f.Nodes, isAdoptedNode):
		component.Healthy, component.Message = true, "no node is adopted"
	default:
		component.Healthy, component.Message = RolledOut(set)
	}
	return component
}
