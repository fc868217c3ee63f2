package operation

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
)

func TestReleasedResources(t *testing.T) {
	for _, stored := range released.Objects[json.RawMessage](t, "operations") {
		released.Decode[v1alpha1.Operation](t, *stored)
	}
	for _, stored := range released.Objects[json.RawMessage](t, "nodesteps") {
		released.Decode[v1alpha1.NodeStep](t, *stored)
	}
}

func TestReleasedAnswers(t *testing.T) {
	for _, node := range released.Objects[corev1.Node](t, "nodes") {
		released.ExpectNoLoss(t, node.Annotations[names.StepAnnotation], v1alpha1.StepResultOf(node))
	}
}

func TestReleasedSettings(t *testing.T) {
	secret := released.Object[corev1.Secret](t, "secrets", names.SettingsSecret)
	settings, err := SettingsOf(secret)
	if err != nil {
		t.Fatal(err)
	}
	released.ExpectNoLoss(t, secret.Data[appliedKey], settings.Applied)
	if _, err := settings.objectChanges(settings.Applied); err != nil {
		t.Errorf("no upgrade can begin from these settings: %v", err)
	}
}
