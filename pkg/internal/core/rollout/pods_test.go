package rollout

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

func TestPodFailure(t *testing.T) {
	type status = corev1.ContainerStatus
	ended := func(reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: reason, Message: message}}
	}
	waiting := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "it waits"}}
	}
	for name, c := range map[string]struct {
		status status
		want   string
	}{
		"log tail": {status{State: ended("Error", "unknown flag\n")}, "unknown flag"},
		"backing off": {
			status{State: waiting("CrashLoopBackOff"), LastTerminationState: ended("Error", "unknown flag")}, "unknown flag",
		},
		"a missing image":   {status{State: waiting("ImagePullBackOff")}, "it waits"},
		"starting":          {status{State: waiting("ContainerCreating")}, ""},
		"a power cut":       {status{State: ended("Unknown", "its log")}, ""},
		"a cancelled start": {status{State: ended("StartError", "context canceled")}, ""},
		"the start after it": {
			status{RestartCount: 1, State: waiting(""), LastTerminationState: ended("StartError", "context canceled")}, "",
		},
		"a second bad start": {status{RestartCount: 1, State: ended("StartError", "no such file")}, "no such file"},
		"bad starts, backing off": {
			status{RestartCount: 1, State: waiting("CrashLoopBackOff"), LastTerminationState: ended("StartError", "no such file")}, "no such file",
		},
		"running again": {
			status{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, LastTerminationState: ended("Error", "once")}, "",
		},
	} {
		if got := PodFailure(&corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []status{c.status}}}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAFailedPullFailsANodeOnlyAfterTheKubeletHasRetried(t *testing.T) {
	started := time.Date(2030, 5, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		reason string
		after  time.Duration
		want   State
	}{
		{"ErrImagePull", 2 * time.Second, StateChecking},
		{"ImagePullBackOff", 45 * time.Second, StateChecking},
		{"ImageInspectError", 2 * time.Second, StateChecking},
		{"ErrImagePull", 2 * time.Minute, StateFailed},
		{"ImagePullBackOff", 2 * time.Minute, StateFailed},
		{"RegistryUnavailable", 2 * time.Minute, StateFailed},
		{"InvalidImageName", 0, StateFailed},
		{"ErrImageNeverPull", 0, StateFailed},
		{"ContainerCreating", time.Hour, StateChecking},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: "True"}}}}
		node.Name = "a"
		pod := podOf(names.Kubelet, "new", 1, func(p *corev1.Pod) {
			waiting := &corev1.ContainerStateWaiting{Reason: c.reason, Message: "it waits"}
			p.Spec.NodeName, p.Status.StartTime = node.Name, new(metav1.NewTime(started))
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: waiting}}}
		})
		objects := Objects{Nodes: []*corev1.Node{node}, Pods: []*corev1.Pod{pod}, Now: started.Add(c.after)}
		if got := Plan(Observe(objects))[0].State; got != c.want {
			t.Errorf("%s after %s: got %s, want %s", c.reason, c.after, got, c.want)
		}
	}
}
