//go:build e2e

package e2e

import "testing"

// coreStory is what every kind of host and every version must do: a bootstrap, a fallback, a power cut and a kubelet
// rollout. It begins on a blank node with the script up, and reports whether the cluster came up.
func coreStory(t *testing.T, n *node, up, version, next string) bool {
	t.Helper()
	f := fleet{node: n}
	if !n.subtest(t, "bootstrap", func(t *testing.T) {
		t.Log(n.sh(t, up))
		n.expectOutput(t, staticPods, "etcd.yaml")
		n.expectOutput(t, takeovers, "1")
		f.expectVersions(t, version)
		n.startWeb(t)
	}) {
		return false
	}

	n.subtest(t, "fallback", func(t *testing.T) {
		n.keepContainers(t)
		n.fallBack(t, seatFault{"is killed", "kill -9 " + seated, "KubeletExited"})
	})

	n.subtest(t, "power cut", func(t *testing.T) {
		n.survivePowerCut(t)
		n.awaitWeb(t)
	})

	n.subtest(t, "a bad kubelet undoes itself, and a good one rolls out", func(t *testing.T) {
		f.settle(t)
		f.keepNodes(t)
		f.stall(t, setKubeletArg("--image-gc-high-threshold=200"), "imageGCHighThresholdPercent")
		f.expectHandovers(t, kubelet("rollback"), 0)
		f.expectHandovers(t, kubelet("upgrade --drain never "+next), 1)
		f.expectVersions(t, next)
		n.awaitWeb(t)
	})
	return true
}
