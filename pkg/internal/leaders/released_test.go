package leaders

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/released"
)

func TestReleasedVerdicts(t *testing.T) {
	stored := released.Object[corev1.ConfigMap](t, "configmaps", names.LeadersConfigMap)
	for _, component := range []string{names.ControllerManager, names.Scheduler} {
		released.ExpectWhole(t, stored.Data[component], Parse(stored)[component])
	}
}
