package rollout

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func podOf(set, name string, second int64, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: name, CreationTimestamp: metav1.NewTime(time.Unix(second, 0)),
		Labels:          map[string]string{appsv1.DefaultDaemonSetUniqueLabelKey: name},
		OwnerReferences: []metav1.OwnerReference{{Kind: "DaemonSet", Name: set, Controller: new(true)}},
	}}
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func TestTarget(t *testing.T) {
	ofGeneration := func(number string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Labels["pod-template-generation"] = number }
	}
	old := podOf("kubelet", "old", 1)
	for name, c := range map[string]struct {
		pods []*corev1.Pod
		want string
	}{
		"no pod":                   {},
		"the newest":               {[]*corev1.Pod{old, podOf("kubelet", "new", 2)}, "new"},
		"the pool's, though older": {[]*corev1.Pod{podOf("kubelet-pool-a", "pool", 0), old}, "pool"},
		"the newer of two pools'":  {[]*corev1.Pod{podOf("kubelet-pool-long", "left", 1), podOf("kubelet-pool-a", "joined", 2)}, "joined"},
		"two of one second": {
			[]*corev1.Pod{podOf("kubelet", "z", 1, ofGeneration("9")), podOf("kubelet", "a", 1, ofGeneration("10"))}, "a",
		},
		"not one that is deleted": {
			[]*corev1.Pod{old, podOf("kubelet", "new", 2, func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} })}, "old",
		},
		"not one that has ended": {
			[]*corev1.Pod{old, podOf("kubelet", "new", 2, func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed })}, "old",
		},
		"not another DaemonSet's": {[]*corev1.Pod{podOf("kubelet-exporter", "other", 2)}, ""},
		"not a mirror of that name": {
			[]*corev1.Pod{podOf("kubelet", "mirror", 2, func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "Node" })}, "",
		},
	} {
		for range 2 {
			got := ""
			if pod := TargetPod(c.pods); pod != nil {
				got = pod.Name
			}
			if got != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
			slices.Reverse(c.pods)
		}
	}
}
