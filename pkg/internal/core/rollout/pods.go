package rollout

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// pullRetryPeriod is how long a pod's image may fail to be pulled. The kubelet tries again after 10 s, and 20 s after that.
// A pod's status does not count the tries: it says ImagePullBackOff from the first failure on.
const pullRetryPeriod = time.Minute

// PodFailure returns why a kubelet pod's container does not run. It returns "" while the container runs or is starting.
func PodFailure(pod *corev1.Pod) string {
	why, _ := podFailure(pod)
	return why
}

// LastingPodFailure is like PodFailure, but ignores a failed image pull until the kubelet has had time to retry it.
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
		if ended := FailedTermination(c); ended != nil && ended.Reason == "OOMKilled" {
			return "it ran out of memory" + kubeobject.LimitRangeNote(pod), false
		} else if ended != nil && ended.Message != "" {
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

// FailedTermination returns a container's last termination if the container itself failed, and otherwise nil.
func FailedTermination(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	switch {
	case ended == nil || ended.ExitCode == 0:
		return nil
	// A power cut ended it.
	case ended.Reason == "Unknown" || ended.Reason == "ContainerStatusUnknown":
		return nil
	// A kubelet that leaves the seat cancels the container starts in progress, so a single StartError is not a failure.
	case ended.Reason == "StartError" && !failedAgain(c):
		return nil
	}
	return ended
}

// failedAgain reports whether a container has been restarted, and has terminated or is backing off once more.
func failedAgain(c corev1.ContainerStatus) bool {
	waiting := c.State.Waiting
	backingOff := waiting != nil && (waiting.Reason == "CrashLoopBackOff" || waiting.Reason == "RunContainerError")
	return c.RestartCount > 0 && (c.State.Terminated != nil || backingOff)
}

// TargetPod picks the kubelet pod of a node that carries its permit, or nil. It prefers a pool's pod to the cluster's, then the newest.
func TargetPod(pods []*corev1.Pod) *corev1.Pod {
	active := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return DaemonSetOf(pod) == "" || pod.DeletionTimestamp != nil || hasTerminated(*pod)
	})
	if len(active) == 0 {
		return nil
	}
	ofPool := func(pod *corev1.Pod) bool { return strings.HasPrefix(DaemonSetOf(pod), names.PoolPrefix) }
	return slices.MaxFunc(active, func(a, b *corev1.Pod) int {
		return cmp.Or(falseFirst(ofPool(a), ofPool(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(generation(a), generation(b)), cmp.Compare(a.Name, b.Name))
	})
}

func hasTerminated(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// generation returns the generation of a pod's template, which orders pods that were created in the same second.
func generation(pod *corev1.Pod) int {
	number, _ := strconv.Atoi(pod.Labels["pod-template-generation"])
	return number
}

// DaemonSetOf returns the name of the kubelet DaemonSet that owns a pod, or "". A node cannot forge this: it can create only mirror
// pods, which have no such owner.
func DaemonSetOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "DaemonSet" && names.IsKubelet(owner.Name) {
		return owner.Name
	}
	return ""
}
