package rollout

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// Host is a node with the pods that are bound to it.
type Host struct {
	Node *corev1.Node `json:"Node"`
	Pods []corev1.Pod `json:"Pods"`
	// Sandboxes are the IDs of those that the runtime runs, by their pods' UIDs.
	Sandboxes map[string]string `json:"Sandboxes"`
}

func (h Host) living() []corev1.Pod { return slices.DeleteFunc(slices.Clone(h.Pods), hasTerminated) }

// Full reports whether one more pod would take another's place.
func (h Host) Full() bool { return int64(len(h.living())) >= h.Node.Status.Allocatable.Pods().Value() }

// Misfit says why the node's pods would no longer fit after a change. A kubelet that starts kills those that do not.
func (h Host) Misfit(from, to nodestate.Revision) error {
	before, after := kubeletconfig.RoomOf(from.Args, from.Config), kubeletconfig.RoomOf(to.Args, to.Config)
	pods := h.living()
	if after.MaxPods < before.MaxPods && after.MaxPods < len(pods) {
		return fmt.Errorf("it would kill pods: maxPods is %d, and the node has %d", after.MaxPods, len(pods))
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		var requested resource.Quantity
		for _, pod := range pods {
			for _, container := range pod.Spec.Containers {
				requested.Add(container.Resources.Requests[name])
			}
		}
		left, reserved := h.Node.Status.Allocatable[name].DeepCopy(), after.Reserved[name]
		left.Add(before.Reserved[name])
		left.Sub(reserved)
		if reserved.Cmp(before.Reserved[name]) > 0 && left.Cmp(requested) < 0 {
			return fmt.Errorf("it would kill pods: it leaves them %s of %s, and they request %s", &left, name, &requested)
		}
	}
	return nil
}

// HarmSince says how the node is worse off than it was, other than by not being Ready.
func (h Host) HarmSince(before Host) string {
	for _, pod := range h.Pods {
		// A pod that fails by itself has an empty reason. The other three are caused by the user or the host.
		otherReasons := []string{"", "DeadlineExceeded", "Terminated", "NodeShutdown"}
		failedByKubelet := pod.Status.Phase == corev1.PodFailed && !slices.Contains(otherReasons, pod.Status.Reason)
		// The runtime shows a kill at once, and the API only after the kubelet has reported it.
		sandbox := before.Sandboxes[string(pod.UID)]
		lostSandbox := sandbox != "" && sandbox != h.Sandboxes[string(pod.UID)]
		runsForever := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && pod.Spec.ActiveDeadlineSeconds == nil
		killed := failedByKubelet || lostSandbox && runsForever && pod.DeletionTimestamp == nil
		wasRunning := func(old corev1.Pod) bool { return old.UID == pod.UID && old.Status.Phase == corev1.PodRunning }
		if killed && slices.ContainsFunc(before.Pods, wasRunning) {
			return fmt.Sprintf("killed pod %s/%s: %s", pod.Namespace, pod.Name, cmp.Or(pod.Status.Message, pod.Status.Reason, "see its Events"))
		}
	}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		if h.has(pressure) && !before.has(pressure) {
			return "put the node under " + string(pressure)
		}
	}
	return ""
}

// LessReadyThan reports whether the node was Ready, and is not.
func (h Host) LessReadyThan(before Host) bool {
	return before.has(corev1.NodeReady) && !h.has(corev1.NodeReady)
}

func (h Host) has(condition corev1.NodeConditionType) bool {
	return slices.ContainsFunc(h.Node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}
