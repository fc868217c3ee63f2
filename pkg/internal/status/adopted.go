package status

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/names"
)

func marked(labels map[string]string) bool { return labels[names.AdoptedLabel] == "true" }

func (f Facts) daemonSet(name string) (appsv1.DaemonSet, bool) {
	if i := slices.IndexFunc(f.DaemonSets, func(set appsv1.DaemonSet) bool { return set.Name == name }); i >= 0 {
		return f.DaemonSets[i], true
	}
	return appsv1.DaemonSet{}, false
}

// adopted reports whether the control plane is kubeadm's. Nodes label themselves, so their
// word counts only where neither a kubelet DaemonSet nor a self-hosted API server says.
func (f Facts) adopted() bool {
	if set, found := f.daemonSet(names.Kubelet); found {
		return marked(set.Labels)
	}
	_, selfHosted := f.daemonSet(names.APIServer)
	return !selfHosted && slices.ContainsFunc(f.Nodes, func(n corev1.Node) bool { return marked(n.Labels) })
}

// leavesAlone reports whether a node of an adopted cluster has not opted in.
func (f Facts) leavesAlone(n corev1.Node) bool {
	return f.adopted() && !marked(n.Labels) && (f.Local == nil || f.Local.Name != n.Name)
}

// adoptedKubelets judges the one DaemonSet of an adopted cluster.
func adoptedKubelets(f Facts) Component {
	component := Component{Name: names.Kubelet}
	switch set, found := f.daemonSet(names.Kubelet); {
	case !found:
		component.Message = "its DaemonSet is missing; run bootlet adopt on a control-plane node"
	case !slices.ContainsFunc(f.Nodes, func(n corev1.Node) bool { return marked(n.Labels) }):
		component.Healthy, component.Message = true, "no node is adopted"
	default:
		component.Healthy, component.Message = RolledOut(set)
	}
	return component
}
