package report

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedLeaderResults(t *testing.T) {
	stored := released.Object[corev1.ConfigMap](t, "configmaps", names.LeadersConfigMap)
	for _, component := range []string{names.ControllerManager, names.Scheduler} {
		released.ExpectNoLoss(t, stored.Data[component], ParseLeaderResults(stored)[component])
	}
}

func TestReleasedReports(t *testing.T) {
	released.State(t, released.ControlPlane, File(nodestate.Node{}))
	for _, node := range released.Objects[corev1.Node](t, "nodes") {
		released.ExpectNoLoss(t, node.Annotations[names.StatusAnnotation], FromAnnotation(node))
	}
}
