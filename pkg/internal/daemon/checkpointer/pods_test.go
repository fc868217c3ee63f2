package checkpointer

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

func owned(kind, owner, annotation string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Annotations:     map[string]string{names.CheckpointAnnotation: annotation},
		OwnerReferences: []metav1.OwnerReference{{Kind: kind, Name: owner, Controller: new(true)}},
	}}
}

func TestWhichPodsAreCheckpointed(t *testing.T) {
	for name, c := range map[string]struct {
		pod *corev1.Pod
		as  string
	}{
		"an annotated pod":               {owned("DaemonSet", "dns", "true"), "dns"},
		"one that declines":              {owned("DaemonSet", "dns", "false"), ""},
		"the control plane, in any case": {owned("DaemonSet", names.APIServer, ""), names.APIServer},
		"the kubelet":                    {owned("DaemonSet", names.Kubelet, "true"), ""},
		"a Deployment's":                 {owned("ReplicaSet", "dns", "true"), ""},
		"a mirror pod":                   {owned("Node", names.APIServer, "true"), ""},
		"a bare pod":                     {&corev1.Pod{}, ""},
	} {
		if got := checkpointedAs(c.pod); got != c.as {
			t.Errorf("%s: got %q, want %q", name, got, c.as)
		}
	}
}

func TestPodsOfListsOldestFirst(t *testing.T) {
	pod := func(set, name string, created int64) *corev1.Pod {
		p := owned("DaemonSet", set, "true")
		p.Name, p.CreationTimestamp = name, metav1.Unix(created, 0)
		return p
	}
	pods := []*corev1.Pod{pod("dns", "b", 2), pod("other", "x", 1), pod("dns", "a", 2), pod("dns", "c", 1)}
	shared := slices.Clone(pods)
	if got := podsOf("dns", shared); !slices.Equal(got, []*corev1.Pod{pods[3], pods[2], pods[0]}) {
		t.Errorf("got %v", got)
	}
	if !slices.Equal(shared, pods) {
		t.Error("the list that other DaemonSets read has changed")
	}
}

func TestOnlyProbedContainersMustBeReady(t *testing.T) {
	for name, c := range map[string]struct {
		container corev1.Container
		statuses  []corev1.ContainerStatus
		passes    bool
	}{
		"no probe":         {passes: true},
		"a liveness probe": {container: corev1.Container{LivenessProbe: &corev1.Probe{}}, passes: true},
		"a readiness probe passes": {
			corev1.Container{ReadinessProbe: &corev1.Probe{}}, []corev1.ContainerStatus{{Name: "main", Ready: true}}, true,
		},
		"a readiness probe fails": {corev1.Container{ReadinessProbe: &corev1.Probe{}}, []corev1.ContainerStatus{{Name: "main"}}, false},
		"only another is Ready": {
			corev1.Container{StartupProbe: &corev1.Probe{}}, []corev1.ContainerStatus{{Name: "side", Ready: true}}, false,
		},
	} {
		c.container.Name = "main"
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "side"}, c.container}}}
		pod.Status.ContainerStatuses = c.statuses
		if passesProbes(pod) != c.passes {
			t.Errorf("%s: want %t", name, c.passes)
		}
	}
}
