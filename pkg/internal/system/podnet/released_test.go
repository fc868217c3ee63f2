package podnet

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedRoutes(t *testing.T) {
	stored := released.Object[corev1.ConfigMap](t, "configmaps", names.RoutesConfigMap)
	routes, err := ParseRoutes(stored)
	if err != nil {
		t.Fatal(err)
	}
	released.ExpectNoLoss(t, stored.Data[RoutesKey], routes)
}
