package kubeletadmin

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

func TestAnOfflineUpgradeLooksNothingUp(t *testing.T) {
	c := newCluster(t, "a", "b")
	c.editNode("b", func(n *corev1.Node) { n.Status.NodeInfo.Architecture = "arm64" })
	offline := func(arches ...string) error {
		u := Upgrade{Version: "1.34.3", Offline: true, Checksums: map[string]string{}}
		for _, arch := range arches {
			u.Checksums[arch] = sumOf("own " + arch)
		}
		return c.upgrade(u, Wait{Skip: true})
	}
	expectText(t, offline("amd64"), "node b", "--sha256 arm64=HEX")
	expectNoError(t, offline("amd64", "arm64"))
	if writes := c.writes(func() { expectNoError(t, offline("arm64")) }); writes != 0 || c.asked != 0 {
		t.Errorf("the second architecture's bundle makes %d writes, after %d lookups", writes, c.asked)
	}
	if got := rollout.EnvValue(kubeletOf(c.now().daemonSet(names.Kubelet)), "KUBELET_SHA256_AMD64"); got != sumOf("own amd64") {
		t.Errorf("amd64 is pinned to %q", got)
	}
}
