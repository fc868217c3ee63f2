package runner

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func TestTheNodesOwnFlagsComeLast(t *testing.T) {
	settings := nodestate.Settings{
		Name: "cp", Addresses: []string{"192.0.2.10", "2001:db8::10"},
		Taints: []corev1.Taint{{Key: "a", Value: "b", Effect: corev1.TaintEffectNoSchedule}},
	}
	args := []string{"--v=2", "--hostname-override=other"}
	got := kubeletFlags(settings, nodestate.Revision{Args: args})
	if !slices.Equal(got[:len(args)], args) {
		t.Errorf("%q does not begin with the revision's", got)
	}
	for _, want := range []string{
		"--config=" + configFile, "--lock-file=" + lockFile, "--kubeconfig=" + nodestate.KubeletKubeconfig,
		"--hostname-override=cp", "--node-ip=192.0.2.10,2001:db8::10", "--register-with-taints=a=b:NoSchedule",
	} {
		if !slices.Contains(got[len(args):], want) {
			t.Errorf("%q lacks %s", got, want)
		}
	}
}

func TestAFlagAddsToTheConfigsEvictionThresholds(t *testing.T) {
	const flag = "--eviction-hard=memory.available<1Gi"
	runs := nodestate.Revision{Args: []string{flag}, Config: []byte(`{"evictionHard":{"memory.available":"100Mi","nodefs.available":"10%"}}`)}
	want := []string{"--eviction-hard=memory.available<100Mi,nodefs.available<10%", flag}
	if got := kubeletFlags(nodestate.Settings{}, runs); !slices.Equal(got[:2], want) {
		t.Errorf("got %q, want %q first", got, want)
	}
	adopted := nodestate.Settings{Adoption: &nodestate.Adoption{HostKubelet: nodestate.HostKubelet{Flags: []string{flag}}}}
	if got := kubeletFlags(adopted, runs); got[0] != flag {
		t.Errorf("the host's own flag is changed: %q", got)
	}
}
