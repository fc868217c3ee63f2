package addon

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// RejectedReason is the reason of a readiness gate whose pod has failed its check.
const RejectedReason = "CheckFailed"

// AwaitsCheck reports whether a pod of kube-proxy or CoreDNS has Ready containers, and a readiness gate that is not open yet.
func AwaitsCheck(pod *corev1.Pod) bool {
	app := pod.Labels[names.AppLabel]
	return (app == names.KubeProxy || app == names.DNSService) && pod.DeletionTimestamp == nil && hasGate(pod) && !passedCheck(pod) &&
		pod.Status.PodIP != "" && kubeobject.PodCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue
}

// ExpectsFailure reports whether the user has marked the change of an add-on's pod template, or of its ConfigMap, as meant to fail
// that add-on's check.
func ExpectsFailure(pod *corev1.Pod) (bool, error) {
	listed := pod.Annotations[names.ExpectedFailuresAnnotation] + "," + pod.Annotations[ConfigExpectedAnnotation]
	expected, err := checks.OnAddon.Expected(map[string]string{names.ExpectedFailuresAnnotation: listed})
	own := checks.KubeProxy
	if pod.Labels[names.AppLabel] == names.DNSService {
		own = checks.CoreDNS
	}
	return slices.Contains(expected, own), err
}

func hasGate(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: names.ProvenGate})
}

func passedCheck(pod *corev1.Pod) bool {
	return kubeobject.PodCondition(pod, names.ProvenGate).Status == corev1.ConditionTrue
}

const (
	// readyTimeout is how long a new pod's container may run without becoming Ready.
	readyTimeout = time.Minute
	// startTimeout is how long it may take to start, with the pull of its image.
	startTimeout = 5 * time.Minute
	// minRunTime is how long a pod with no readiness gate must have run. One that keeps ending is Ready between its ends.
	minRunTime = 10 * time.Second
)

// Pod is what a decision needs to know of an add-on's pod.
type Pod struct {
	Name, Node string
	// Current says that the pod is of the workload's present template.
	Current bool
	Works   bool
	// Failure says why the pod does not work, if it never has.
	Failure string
	// StartedAt is when a container of the pod last started, if one runs.
	StartedAt time.Time
}

// ReadPod returns what a decision needs to know of a pod.
func ReadPod(pod *corev1.Pod, current bool, now time.Time) Pod {
	isYoung := func(c corev1.ContainerStatus) bool {
		return c.State.Running == nil || now.Sub(c.State.Running.StartedAt.Time) < minRunTime
	}
	p := Pod{Name: pod.Name, Node: pod.Spec.NodeName, Current: current}
	if pod.DeletionTimestamp != nil {
		return p
	}
	for _, c := range pod.Status.ContainerStatuses {
		if running := c.State.Running; running != nil && running.StartedAt.After(p.StartedAt) {
			p.StartedAt = running.StartedAt.Time
		}
	}
	// The gate of a rejected pod may be open, if the cluster has no other DNS.
	if gate := kubeobject.PodCondition(pod, names.ProvenGate); gate.Reason == RejectedReason {
		p.Failure = gate.Message
		return p
	}
	p.Works = kubeobject.PodReady(pod) && (passedCheck(pod) || !slices.ContainsFunc(pod.Status.ContainerStatuses, isYoung))
	if expected, _ := ExpectsFailure(pod); p.Works || passedCheck(pod) || expected {
		return p
	}
	if pod.Status.Phase == corev1.PodPending && now.Sub(pod.CreationTimestamp.Time) > startTimeout {
		p.Failure = fmt.Sprintf("it has not started after %s; see its Events", startTimeout)
	}
	for _, c := range pod.Status.ContainerStatuses {
		ended, running := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated), c.State.Running
		switch {
		// One exit may be the node's doing. A second counts even with status 0, since an add-on must keep running.
		case ended != nil && running == nil && c.RestartCount > 0:
			// A log mixes two streams in no fixed order, so its last line need not be the error.
			lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
			last := strings.Join(lines[max(0, len(lines)-3):], "; ")
			p.Failure = strings.TrimSuffix(fmt.Sprintf("it keeps ending, with status %d: %s", ended.ExitCode, last), ": ")
		case running != nil && !c.Ready && now.Sub(running.StartedAt.Time) > readyTimeout:
			p.Failure = fmt.Sprintf("it is not Ready after %s", readyTimeout)
		case ended == nil:
			p.Failure = cmp.Or(rollout.LastingPodFailure(pod, now), p.Failure)
		}
	}
	return p
}
