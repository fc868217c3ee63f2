package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// NodeLoad is a node with the pods that are bound to it. The agent stores it before a trial, to compare the node with it later.
type NodeLoad struct {
	Node *corev1.Node `json:"Node"`
	Pods []corev1.Pod `json:"Pods"`
	// Sandboxes maps a pod's UID to the ID of its running sandbox.
	Sandboxes map[string]string `json:"Sandboxes"`
}

func (h NodeLoad) activePods() []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(h.Pods), hasTerminated)
}

// FreeSlots returns how many more pods the node may run under that kubelet. One more than that would displace another.
// The Node alone does not tell, since it shows the previous kubelet's limit until a new one has reported.
func (h NodeLoad) FreeSlots(kubelet nodestate.Revision) int {
	limit := min(int(h.Node.Status.Allocatable.Pods().Value()), kubeletconfig.PodLimitsOf(kubelet.Args, kubelet.Config).MaxPods)
	return limit - len(h.activePods())
}

// CheckPodsFit returns an error if the node's pods would not fit after a change of kubelet. A starting kubelet kills those that do not.
func (h NodeLoad) CheckPodsFit(from, to nodestate.Revision) error {
	before, after := kubeletconfig.PodLimitsOf(from.Args, from.Config), kubeletconfig.PodLimitsOf(to.Args, to.Config)
	pods := h.activePods()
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

// HarmSince describes the first pod that was killed since before, or a new pressure condition. It returns "" if there is none.
func (h NodeLoad) HarmSince(before NodeLoad) string {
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
		if h.hasCondition(pressure) && !before.hasCondition(pressure) {
			return "put the node under " + string(pressure)
		}
	}
	return ""
}

// BecameNotReady reports whether the node was Ready before, and is not now.
func (h NodeLoad) BecameNotReady(before NodeLoad) bool {
	return before.hasCondition(corev1.NodeReady) && !h.hasCondition(corev1.NodeReady)
}

// NotReadyFor returns for how long the kubelet itself has reported that the node is not Ready, or 0.
func (h NodeLoad) NotReadyFor(now time.Time) time.Duration {
	for _, c := range h.Node.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status == corev1.ConditionFalse {
			return now.Sub(c.LastTransitionTime.Time)
		}
	}
	return 0
}

func (h NodeLoad) hasCondition(condition corev1.NodeConditionType) bool {
	return slices.ContainsFunc(h.Node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}
