package rollout

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// PodFailure says why a kubelet pod's container does not run, and nothing while it runs or may yet.
func PodFailure(pod *corev1.Pod) string {
	for _, c := range pod.Status.ContainerStatuses {
		if c.State.Running != nil {
			continue
		}
		if ended := LastFailure(c); ended != nil && ended.Message != "" {
			return strings.TrimSpace(ended.Message)
		}
		if waiting := c.State.Waiting; waiting != nil && strings.Contains(waiting.Reason, "Image") {
			return waiting.Message
		}
	}
	return ""
}

// LastFailure is a container's last end, if that counts against it.
func LastFailure(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	switch {
	case ended == nil || ended.ExitCode == 0:
		return nil
	// A power cut ended it.
	case ended.Reason == "Unknown" || ended.Reason == "ContainerStatusUnknown":
		return nil
	// A kubelet that leaves the seat cancels the starts that it has begun, so the first proves nothing.
	case ended.Reason == "StartError" && !failedAgain(c):
		return nil
	}
	return ended
}

func failedAgain(c corev1.ContainerStatus) bool {
	waiting := c.State.Waiting
	return c.RestartCount > 0 && (c.State.Terminated != nil || waiting != nil && (waiting.Reason == "CrashLoopBackOff" || waiting.Reason == "RunContainerError"))
}
