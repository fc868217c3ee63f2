package nodestate

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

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
