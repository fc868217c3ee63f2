package rollout

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

func TestTheAgentAndNotTheKubeletsWordsSayThatTheRuntimeIsDown(t *testing.T) {
	for _, c := range []struct {
		ready  corev1.ConditionStatus
		report string
		away   bool
	}{
		{corev1.ConditionFalse, `{"runtimeDown": true}`, true},
		{corev1.ConditionFalse, `{}`, false},
		{corev1.ConditionTrue, `{"runtimeDown": true}`, false},
		{corev1.ConditionUnknown, ``, true},
	} {
		conditions := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: c.ready, Message: "any"}}
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: conditions}}
		node.Annotations = map[string]string{names.StatusAnnotation: c.report}
		if IsAway(node) != c.away {
			t.Errorf("%+v", c)
		}
	}
}
