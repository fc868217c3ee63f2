package rollout

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func hostWithTwoPods() NodeLoad {
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1"}, Status: corev1.PodStatus{Phase: corev1.PodRunning},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"memory": resource.MustParse("1Gi")}},
		}}},
	}
	other := *pod.DeepCopy()
	other.UID = "2"
	allocatable := corev1.ResourceList{"memory": resource.MustParse("4Gi"), "pods": resource.MustParse("2")}
	node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: allocatable}}
	return NodeLoad{Node: node, Pods: []corev1.Pod{pod, other}, Sandboxes: map[string]string{"1": "s"}}
}

func TestSettingsThatWouldKillPodsAreFoundBeforehand(t *testing.T) {
	from := nodestate.Revision{Config: []byte(`{"kubeReserved":{"memory":"1Gi"}}`)}
	for config, want := range map[string]string{
		`{"maxPods":2}`:                     "",
		`{"maxPods":1}`:                     "maxPods is 1",
		`{"kubeReserved":{"memory":"3Gi"}}`: "",
		`{"kubeReserved":{"memory":"3Gi"},"evictionHard":{"memory.available":"101Mi"}}`: "they request 2Gi",
		`{"evictionHard":{"memory.available":"5%"}}`:                                    "",
	} {
		err := hostWithTwoPods().CheckPodsFit(from, nodestate.Revision{Config: []byte(config)})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}

func TestFreeSlots(t *testing.T) {
	for _, tt := range []struct {
		reported, config string
		want             int
	}{
		{"110", `{}`, 108},
		{"2", `{}`, 0},
		{"110", `{"maxPods":2}`, 0},
	} {
		host := hostWithTwoPods()
		host.Node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse(tt.reported)
		if got := host.FreeSlots(nodestate.Revision{Config: []byte(tt.config)}); got != tt.want {
			t.Errorf("%+v: got %d", tt, got)
		}
	}
}

func TestHarmInATrial(t *testing.T) {
	for reason, want := range map[string]string{"": "", "DeadlineExceeded": "", "Evicted": "killed pod shop/web: Evicted"} {
		after := hostWithTwoPods()
		after.Pods[0].Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: reason}
		if got := after.HarmSince(hostWithTwoPods()); got != want || after.HarmSince(after) != "" {
			t.Errorf("%q: got %q, want %q, and only if it is new", reason, got, want)
		}
	}
	for policy, harm := range map[corev1.RestartPolicy]bool{corev1.RestartPolicyAlways: true, corev1.RestartPolicyNever: false} {
		stopped := hostWithTwoPods()
		stopped.Pods[0].Spec.RestartPolicy, stopped.Sandboxes = policy, nil
		if got := stopped.HarmSince(hostWithTwoPods()); (got != "") != harm {
			t.Errorf("the end of a sandbox under restartPolicy %s: got %q", policy, got)
		}
	}
	pressed := hostWithTwoPods()
	pressed.Node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue}}
	if pressed.HarmSince(hostWithTwoPods()) == "" || pressed.HarmSince(pressed) != "" {
		t.Error("only new pressure is harm")
	}
}
