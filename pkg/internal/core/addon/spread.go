package addon

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
)

// Spreader gets CoreDNS onto more than one node. Both replicas start on a cluster's first node, and the scheduler moves no running
// pod, so the loss of that node would end DNS for all others.
type Spreader struct {
	// tried are the nodes that could take a pod at the last eviction. If that has not helped, another would not.
	tried []string
}

// Decide returns the pod to evict, or nil, and the Spreader's state once that is done.
func (s Spreader) Decide(pods []*corev1.Pod, nodes []*corev1.Node) (evict *corev1.Pod, next Spreader) {
	if len(pods) < 2 || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !isSettledReplica(pod, pods[0]) }) {
		return nil, s
	}
	first := pods[0]
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != first.Spec.NodeName }) {
		return nil, Spreader{}
	}
	var others []string
	for _, node := range nodes {
		// A join creates the Node before its kubelet starts. It then has no taint, but no room for a pod either.
		if node.Name != first.Spec.NodeName && kubeobject.IsNodeReady(node) && toleratesNode(first, node) {
			others = append(others, node.Name)
		}
	}
	slices.Sort(others)
	if !mayRunAnywhere(first) || len(others) == 0 || slices.Equal(others, s.tried) {
		return nil, s
	}
	return first, Spreader{tried: others}
}

// isSettledReplica reports whether a pod is Ready, and of the same template as another, so that no rollout is under way.
func isSettledReplica(pod, other *corev1.Pod) bool {
	const hash = appsv1.DefaultDeploymentUniqueLabelKey
	return kubeobject.PodReady(pod) && pod.DeletionTimestamp == nil && pod.Labels[hash] != "" && pod.Labels[hash] == other.Labels[hash]
}

// mayRunAnywhere reports whether a pod asks to be spread, and its owner has not chosen its nodes.
func mayRunAnywhere(pod *corev1.Pod) bool {
	for label := range pod.Spec.NodeSelector {
		if label != corev1.LabelOSStable {
			return false
		}
	}
	return len(pod.Spec.TopologySpreadConstraints) > 0 && pod.Spec.Affinity == nil
}

// toleratesNode reports whether no taint keeps a pod off a node. A node that is cordoned has such a taint.
func toleratesNode(pod *corev1.Pod, node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			return t.ToleratesTaint(klog.Logger{}, &taint, false)
		})
	})
}
