package kubeletadmin

import (
	"encoding/json"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/released"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

func TestReleasedManifest(t *testing.T) {
	printed, set := released.File(t, "output/kubelet-upgrade.json"), new(appsv1.DaemonSet)
	if err := json.Unmarshal(printed, set); err != nil {
		t.Fatal(err)
	}
	released.ExpectNoLoss(t, printed, Manifest{set: set})
	if got := rollout.VersionOf(set); got != "1.34.0" {
		t.Errorf("it pins %q", got)
	}
}
