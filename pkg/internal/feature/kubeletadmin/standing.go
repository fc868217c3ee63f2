package kubeletadmin

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// The states beyond those of a rollout.Plan, which sees only the pods that exist.
const (
	// StateFinishing is a node whose kubelet is proven, and whose pod is not yet Ready and alone.
	StateFinishing rollout.State = "Finishing"
	// StateUnmanaged is a node that no kubelet DaemonSet selects, such as one that is not adopted.
	StateUnmanaged rollout.State = "Unmanaged"
)

// standing is where a node stands, against its DaemonSet's present template.
type standing struct {
	node *corev1.Node
	// set is nil for an unmanaged node, and step is empty for one without a kubelet pod.
	set  *appsv1.DaemonSet
	step rollout.Step
	// current says that the step's pod is of the present template.
	current bool
	report  report.Kubelet
	state   rollout.State
	why     string
}

// standings covers every Node, by name.
func (s snapshot) standings() []standing {
	steps, pods, hashes := map[string]rollout.Step{}, map[string]int{}, map[string]string{}
	for _, step := range rollout.Plan(s.cluster) {
		steps[step.Name] = step
	}
	for _, pod := range s.objects.Pods {
		if rollout.SetOf(pod) != "" && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded {
			pods[pod.Spec.NodeName]++
		}
	}
	for _, set := range s.objects.DaemonSets {
		hashes[set.Name] = s.currentHash(set)
	}
	controllerRuns := s.controllerRuns()
	standings := make([]standing, len(s.objects.Nodes))
	for i, node := range s.objects.Nodes {
		n := standing{node: node, set: s.setFor(node), step: steps[node.Name], report: report.Of(node).Kubelet}
		if n.set != nil && n.step.Set == n.set.Name {
			hash := hashes[n.set.Name]
			n.current = hash != "" && hash == n.step.Pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
		}
		n.state, n.why = n.judge(pods[node.Name] == 1, controllerRuns)
		standings[i] = n
	}
	return standings
}

func (n standing) judge(alone, controllerRuns bool) (rollout.State, string) {
	step := n.step
	ordered := step.Order.Change == step.Next.Change && step.Order.Stage == step.Next.Stage
	switch {
	case n.set == nil:
		return StateUnmanaged, "no kubelet DaemonSet selects it"
	case n.current && step.State == rollout.StateFailed:
		return step.State, step.Why
	case isAway(n.node):
		return rollout.StateAway, "its kubelet has stopped reporting"
	case step.Pod == nil:
		return rollout.StateWaiting, "a pod of DaemonSet " + n.set.Name
	case !n.current:
		return rollout.StateWaiting, "its new pod"
	case step.State != rollout.StateDone && !ordered && !controllerRuns:
		return rollout.StateWaiting, "the controller"
	case step.State != rollout.StateDone:
		return step.State, step.Why
	case !kubeobject.PodReady(step.Pod):
		return StateFinishing, "its pod to be Ready"
	case !alone:
		return StateFinishing, "its old pod to go"
	}
	return rollout.StateDone, ""
}

// describe is the state with its reason, on one line.
func (n standing) describe() string { return describe(n.state, n.why) }

func describe(state rollout.State, why string) string {
	switch {
	case why == "":
		return string(state)
	case state == rollout.StateWaiting:
		return "Waiting for " + ui.SafeLine(why)
	case state == rollout.StateChecking, state == StateFinishing:
		return string(state) + ": waits for " + ui.SafeLine(why)
	}
	return string(state) + ": " + ui.SafeLine(why)
}

// running believes bootlet's report before the Node's status, which lags behind a fallback.
func (n standing) running() string {
	if n.report.Seat != "" {
		return n.report.Version
	}
	return versions.TrimV(n.node.Status.NodeInfo.KubeletVersion)
}

// wanted is empty while only the node can know, and has not said.
func (n standing) wanted() string {
	switch {
	case n.set == nil:
		return ""
	case n.current && n.step.Progress.Version != "":
		return n.step.Progress.Version
	}
	return rollout.VersionOf(n.set)
}
