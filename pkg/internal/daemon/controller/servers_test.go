package controller

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/apihealth"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

func TestWhichServersTheServiceNames(t *testing.T) {
	all := []string{"a", "b", "c"}
	for name, c := range map[string]struct {
		health          map[string]apihealth.Health
		published, want []string
	}{
		"those that are ready": {
			map[string]apihealth.Health{"a": apihealth.Ready, "b": apihealth.NotReady, "c": apihealth.Unreachable}, all, []string{"a"},
		},
		"the same while nothing is known":  {nil, []string{"b"}, []string{"b"}},
		"all rather than none":             {map[string]apihealth.Health{"a": apihealth.NotReady}, []string{"a"}, all},
		"never one that has lost its role": {map[string]apihealth.Health{"a": apihealth.Ready}, []string{"a", "gone"}, []string{"a"}},
	} {
		got := endpointAddresses(all, c.published, func(address string) apihealth.Health { return c.health[address] })
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestOnlyControlPlaneNodesAreServers(t *testing.T) {
	server, worker := testNode("cp", "192.0.2.1", "2001:db8::1"), testNode("w", "192.0.2.2")
	server.Labels = map[string]string{names.ControlPlaneLabel: ""}
	for _, node := range []*corev1.Node{server, worker} {
		for i := range node.Status.Addresses {
			node.Status.Addresses[i].Type = corev1.NodeInternalIP
		}
	}
	if got := kube.ServersOf([]*corev1.Node{worker, server}); !slices.Equal(got, []string{"192.0.2.1"}) {
		t.Errorf("got %v", got)
	}
}
