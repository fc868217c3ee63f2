package nodestate

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func TestReleasedSettings(t *testing.T) {
	for node, adopted := range map[string]bool{released.ControlPlane: false, released.Worker: false, released.Adopted: true} {
		if settings := released.State(t, node, (Node{}).SettingsFile()); settings.Name == "" || (settings.Adoption != nil) != adopted {
			t.Errorf("%s: got %+v", node, settings)
		}
	}
}

func TestReleasedProvenKubelets(t *testing.T) {
	for node, version := range map[string]string{released.ControlPlane: "1.34.0", released.Adopted: "1.34.3"} {
		if kept := released.State(t, node, (Node{}).ProvenKubeletsFile()).Revisions; len(kept) == 0 || kept[0].Version != version {
			t.Errorf("%s: got %+v, want %s first", node, kept, version)
		}
	}
}

func TestReleasedServers(t *testing.T) {
	published, err := ParseServers(released.Object[corev1.ConfigMap](t, "configmaps", names.ServersConfigMap))
	if err != nil {
		t.Fatal(err)
	}
	for node, local := range map[string]bool{released.ControlPlane: true, released.Worker: false} {
		if servers := released.State(t, node, (Node{}).ServersFile()); !slices.Equal(servers.Addresses, published) || servers.Local != local {
			t.Errorf("%s: got %+v, and the ConfigMap lists %v", node, servers, published)
		}
	}
}

func TestReleasedSetupState(t *testing.T) {
	for node, joined := range map[string]bool{released.ControlPlane: false, released.Worker: true} {
		if record := released.State(t, node, (Node{}).SetupFile()); record.Joined != joined || record.ControlPlane {
			t.Errorf("%s: got %+v", node, record)
		}
	}
}
