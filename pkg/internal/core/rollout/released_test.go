package rollout

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedAnnotations(t *testing.T) {
	for _, pod := range released.Objects[corev1.Pod](t, "kubelet-pods") {
		released.ExpectNoLoss(t, pod.Annotations[names.PermitAnnotation], PermitOf(pod))
	}
	cordoned := 0
	for _, node := range released.Objects[corev1.Node](t, "nodes-in-a-drain") {
		released.ExpectNoLoss(t, node.Annotations[names.RolloutAnnotation], ProgressOf(node))
		if drain.HolderOf(node) == drain.Rollout {
			cordoned++
		}
	}
	if cordoned != 1 {
		t.Errorf("%d nodes are known as cordoned by a rollout, not 1", cordoned)
	}
}

func TestReleasedSettings(t *testing.T) {
	settings := ParseSettings(released.Object[corev1.ConfigMap](t, "configmaps", names.RolloutConfigMap))
	if settings.Problem != "" || settings.Drain != drain.Always {
		t.Errorf("got %+v", settings)
	}
}
