package health

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

func TestAPolicyMustBeEnforcedOnEachReadyNode(t *testing.T) {
	node := func(name, label string, ready corev1.ConditionStatus) corev1.Node {
		return corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{names.NetworkPolicyLabel: label}},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
		}
	}
	pods := []corev1.Pod{
		{Spec: corev1.PodSpec{NodeName: "a"}, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: "Ready", Status: "True"}}}},
		{Spec: corev1.PodSpec{NodeName: "b"}},
	}
	enforced := node("a", names.NetworkPolicySupported, "True")
	for want, other := range map[string]corev1.Node{
		"passes":                           node("b", names.NetworkPolicyUnsupported, "Unknown"),
		"on b: the kernel lacks nft_queue": node("b", names.NetworkPolicyUnsupported, "True"),
		"on b: no pod of kube-network-policies runs there": node("b", names.NetworkPolicySupported, "True"),
	} {
		if got := networkPolicyResult([]corev1.Node{enforced, other}, pods).String(); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
