package addon

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

func TestReadPod(t *testing.T) {
	now := time.Now()
	runningFor := func(d time.Duration, ready bool) corev1.ContainerStatus {
		running := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Add(-d))}
		return corev1.ContainerStatus{Ready: ready, State: corev1.ContainerState{Running: running}}
	}
	ended := func(restarts int32) corev1.ContainerStatus {
		terminated := &corev1.ContainerStateTerminated{ExitCode: 1, Message: "starting\nCorefile:3 - unknown directive\n"}
		return corev1.ContainerStatus{RestartCount: restarts, State: corev1.ContainerState{Terminated: terminated}}
	}
	type conditions = []corev1.PodCondition
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}
	passed := corev1.PodCondition{Type: names.ProvenGate, Status: corev1.ConditionTrue}
	rejected := corev1.PodCondition{Type: names.ProvenGate, Status: corev1.ConditionFalse, Reason: RejectedReason, Message: "no answer"}
	rejectedButOpen := rejected
	rejectedButOpen.Status = corev1.ConditionTrue
	for name, c := range map[string]struct {
		container  corev1.ContainerStatus
		conditions conditions
		works      bool
		failure    string
	}{
		"it has passed its check": {container: runningFor(time.Second, true), conditions: conditions{ready, passed}, works: true},
		"it has failed its check": {container: runningFor(time.Minute, true), conditions: conditions{rejected}, failure: "no answer"},
		"its gate is open all the same": {
			container: runningFor(time.Minute, true), conditions: conditions{ready, rejectedButOpen}, failure: "no answer",
		},
		"no gate, and just started":   {container: runningFor(time.Second, true), conditions: conditions{ready}},
		"no gate, and it keeps going": {container: runningFor(time.Minute, true), conditions: conditions{ready}, works: true},
		"not Ready yet":               {container: runningFor(30*time.Second, false)},
		"never Ready":                 {container: runningFor(2*time.Minute, false), failure: "not Ready after"},
		"one exit":                    {container: ended(0)},
		"a second exit":               {container: ended(1), failure: "with status 1: starting; Corefile:3 - unknown directive"},
		"exits after it has worked":   {container: ended(3), conditions: conditions{passed}},
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{Conditions: c.conditions, ContainerStatuses: []corev1.ContainerStatus{c.container}}}
		got := ReadPod(pod, true, now)
		if got.Works != c.works || !strings.Contains(got.Failure, c.failure) || (got.Failure == "") != (c.failure == "") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
