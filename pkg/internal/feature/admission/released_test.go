package admission

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedPolicyAndIdentity(t *testing.T) {
	if got := PolicyOf(released.Object[corev1.ConfigMap](t, "configmaps", names.AdmissionConfigMap)); got != config.AdmitAutomatic {
		t.Errorf("the policy is %s", got)
	}
	worker := released.Object[corev1.Node](t, "nodes", "worker-1")
	if worker.Annotations[names.IdentityAnnotation] == "" || !IsClaimed(worker) {
		t.Error("the worker's name is free for another host")
	}
}
