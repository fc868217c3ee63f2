package rollout

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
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
		"last words":              {status{State: ended("Error", "unknown flag\n")}, "unknown flag"},
		"backing off":             {status{State: waiting("CrashLoopBackOff"), LastTerminationState: ended("Error", "unknown flag")}, "unknown flag"},
		"a missing image":         {status{State: waiting("ImagePullBackOff")}, "it waits"},
		"starting":                {status{State: waiting("ContainerCreating")}, ""},
		"a power cut":             {status{State: ended("Unknown", "its log")}, ""},
		"a cancelled start":       {status{State: ended("StartError", "context canceled")}, ""},
		"the start after it":      {status{RestartCount: 1, State: waiting(""), LastTerminationState: ended("StartError", "context canceled")}, ""},
		"a second bad start":      {status{RestartCount: 1, State: ended("StartError", "no such file")}, "no such file"},
		"bad starts, backing off": {status{RestartCount: 1, State: waiting("CrashLoopBackOff"), LastTerminationState: ended("StartError", "no such file")}, "no such file"},
		"running again":           {status{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, LastTerminationState: ended("Error", "once")}, ""},
	} {
		if got := PodFailure(&corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []status{c.status}}}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
