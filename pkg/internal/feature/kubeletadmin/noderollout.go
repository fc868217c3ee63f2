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

// The states that rollout.Plan does not report, because it considers only the pods that exist.
const (
	// StateFinishing is a node whose kubelet is proven, and whose pod is not yet Ready or still has an old pod beside it.
	StateFinishing rollout.State = "Finishing"
	// StateUnmanaged is a node that no kubelet DaemonSet selects, such as one that is not adopted.
	StateUnmanaged rollout.State = "Unmanaged"
)

// nodeRollout is one node's state in the rollout of its DaemonSet's current template.
type nodeRollout struct {
	node *corev1.Node
	// set is nil for an unmanaged node, and step is empty for one without a kubelet pod.
	set  *appsv1.DaemonSet
	step rollout.Step
	// podIsCurrent says that the step's pod has the DaemonSet's current template.
	podIsCurrent bool
	report       report.Kubelet
	state        rollout.State
	why          string
}

// nodeRollouts returns the rollout state of every Node, sorted by name.
func (view clusterView) nodeRollouts() []nodeRollout {
	steps := map[string]rollout.Step{}
	for _, step := range rollout.Plan(view.cluster) {
		steps[step.Name] = step
	}
	pods := map[string]int{}
	for _, pod := range view.objects.Pods {
		if rollout.DaemonSetOf(pod) != "" && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded {
			pods[pod.Spec.NodeName]++
		}
	}
	hashes := map[string]string{}
	for _, set := range view.objects.DaemonSets {
		hashes[set.Name] = view.currentRevisionHash(set)
	}
	controllerRuns := view.controllerRuns()
	nodes := make([]nodeRollout, len(view.objects.Nodes))
	for i, node := range view.objects.Nodes {
		n := nodeRollout{node: node, set: view.daemonSetFor(node), step: steps[node.Name], report: report.FromAnnotation(node).Kubelet}
		if n.set != nil && n.step.DaemonSet == n.set.Name {
			hash := hashes[n.set.Name]
			n.podIsCurrent = hash != "" && hash == n.step.Pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
		}
		n.state, n.why = n.evaluate(pods[node.Name] == 1, controllerRuns)
		nodes[i] = n
	}
	return nodes
}

// evaluate returns the node's state, and the reason for it. onlyPod says that the node has exactly one kubelet pod.
func (n nodeRollout) evaluate(onlyPod, controllerRuns bool) (rollout.State, string) {
	step := n.step
	hasPermit := step.Permit.Change == step.Next.Change && step.Permit.Stage == step.Next.Stage
	switch {
	case n.set == nil:
		return StateUnmanaged, "no kubelet DaemonSet selects it"
	case n.podIsCurrent && step.State == rollout.StateFailed:
		return step.State, step.Why
	case hasStoppedReporting(n.node):
		return rollout.StateAway, "its kubelet has stopped reporting"
	case step.Pod == nil:
		return rollout.StateWaiting, "a pod of DaemonSet " + n.set.Name
	case !n.podIsCurrent:
		return rollout.StateWaiting, "its new pod"
	case step.State != rollout.StateDone && !hasPermit && !controllerRuns:
		return rollout.StateWaiting, "the controller"
	case step.State != rollout.StateDone:
		return step.State, step.Why
	case !kubeobject.PodReady(step.Pod):
		return StateFinishing, "its pod to be Ready"
	case !onlyPod:
		return StateFinishing, "its old pod to go"
	}
	return rollout.StateDone, ""
}

// describe returns the node's name, state and reason on one line.
func (n nodeRollout) describe() string { return n.node.Name + ": " + describeState(n.state, n.why) }

func describeState(state rollout.State, why string) string {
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

// runningVersion returns the version of the node's kubelet. It prefers bootlet's report: the Node's status lags after a fallback.
func (n nodeRollout) runningVersion() string {
	if n.report.Seat != "" {
		return n.report.Version
	}
	return versions.TrimV(n.node.Status.NodeInfo.KubeletVersion)
}

// wantedVersion returns the kubelet version that the node should run.
// It returns "" if the version comes from an image or from the node itself, and the node has not reported it yet.
func (n nodeRollout) wantedVersion() string {
	switch {
	case n.set == nil:
		return ""
	case n.podIsCurrent && n.step.Progress.Version != "":
		return n.step.Progress.Version
	}
	return rollout.VersionOf(n.set)
}
