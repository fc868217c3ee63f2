package addon

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func replicasOn(nodes ...string) (pods []*corev1.Pod) {
	for _, node := range nodes {
		pods = append(pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"pod-template-hash": "1"}},
			Spec: corev1.PodSpec{
				NodeName: node, NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
				TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{}},
				Tolerations:               []corev1.Toleration{{Key: "tolerated", Operator: corev1.TolerationOpExists}},
			},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		})
	}
	return pods
}

func nodesNamed(names ...string) (nodes []*corev1.Node) {
	for _, name := range names {
		ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
		nodes = append(nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: ready})
	}
	return nodes
}

func TestAReplicaMovesOnlyIfThatIsSafeAndOfUse(t *testing.T) {
	type (
		pods = []*corev1.Pod
		node = *corev1.Node
	)
	taint := func(key string) func(pods, node) {
		return func(_ pods, other node) {
			other.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	for name, test := range map[string]struct {
		change func(pods, node)
		moves  bool
	}{
		"both are on one node":        {func(pods, node) {}, true},
		"a taint that they tolerate":  {taint("tolerated"), true},
		"the other node is not Ready": {taint(corev1.TaintNodeNotReady), false},
		"its kubelet has not started": {func(_ pods, other node) { other.Status = corev1.NodeStatus{} }, false},
		"they are spread":             {func(p pods, _ node) { p[1].Spec.NodeName = "b" }, false},
		"one is not Ready":            {func(p pods, _ node) { p[1].Status.Conditions = nil }, false},
		"one is ending":               {func(p pods, _ node) { p[1].DeletionTimestamp = &metav1.Time{} }, false},
		"a rollout is under way":      {func(p pods, _ node) { p[1].Labels["pod-template-hash"] = "2" }, false},
		"the user has chosen nodes":   {func(p pods, _ node) { p[0].Spec.NodeSelector["pool"] = "dns" }, false},
		"they ask for no spread":      {func(p pods, _ node) { p[0].Spec.TopologySpreadConstraints = nil }, false},
	} {
		replicas, nodes := replicasOn("a", "a"), nodesNamed("a", "b")
		test.change(replicas, nodes[1])
		if evict, _ := (Spreader{}).Decide(replicas, nodes); (evict != nil) != test.moves {
			t.Errorf("%s: evicts %v", name, evict)
		}
	}
}

func TestAMoveThatHasNotHelpedIsNotRepeated(t *testing.T) {
	var s Spreader
	for i, step := range []struct {
		pods  []*corev1.Pod
		nodes []*corev1.Node
		moves bool
	}{
		{replicasOn("a"), nodesNamed("a", "b"), false},
		{replicasOn("a", "a"), nodesNamed("a"), false},
		{replicasOn("a", "a"), nodesNamed("a", "b"), true},
		{replicasOn("a", "a"), nodesNamed("b", "a"), false},
		{replicasOn("a", "a"), nodesNamed("a", "b", "c"), true},
		{replicasOn("a", "c"), nodesNamed("a", "b", "c"), false},
		{replicasOn("a", "a"), nodesNamed("a", "b", "c"), true},
	} {
		var evict *corev1.Pod
		if evict, s = s.Decide(step.pods, step.nodes); (evict != nil) != step.moves {
			t.Errorf("step %d: evicts %v", i, evict)
		}
	}
}
