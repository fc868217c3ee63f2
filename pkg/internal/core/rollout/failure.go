package rollout

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// pullRetryPeriod is how long a pod's image may fail to be pulled. The kubelet tries again after 10 s, and 20 s after that.
// A pod's status does not count the tries: it says ImagePullBackOff from the first failure on.
const pullRetryPeriod = time.Minute

// PodFailure says why a kubelet pod's container does not run, and nothing while it runs or is starting.
func PodFailure(pod *corev1.Pod) string {
	why, _ := podFailure(pod)
	return why
}

// LastingPodFailure is PodFailure, but says nothing of a failed pull until the kubelet has had time to try it again.
func LastingPodFailure(pod *corev1.Pod, now time.Time) string {
	why, isPull := podFailure(pod)
	started := cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp)
	if isPull && now.Sub(started.Time) < pullRetryPeriod {
		return ""
	}
	return why
}

func podFailure(pod *corev1.Pod) (why string, isPull bool) {
	for _, c := range pod.Status.ContainerStatuses {
		if c.State.Running != nil {
			continue
		}
		if ended := LastFailure(c); ended != nil && ended.Message != "" {
			return strings.TrimSpace(ended.Message), false
		}
		if waiting := c.State.Waiting; waiting != nil {
			switch waiting.Reason {
			case "InvalidImageName", "ErrImageNeverPull":
				return waiting.Message, false
			case "ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
				return waiting.Message, true
			}
		}
	}
	return "", false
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
	backingOff := waiting != nil && (waiting.Reason == "CrashLoopBackOff" || waiting.Reason == "RunContainerError")
	return c.RestartCount > 0 && (c.State.Terminated != nil || backingOff)
}
