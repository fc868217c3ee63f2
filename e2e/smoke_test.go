//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

// runSmokeTest checks what must work on every kind of host and every version: a bootstrap, a fallback, a power cut and a
// kubelet rollout: to the version next or, if that is the same, of a flag. It begins on a blank node with the script up, and
// reports whether the cluster came up.
func runSmokeTest(t *testing.T, n *framework.Node, up, version, next string) bool {
	t.Helper()
	f := framework.FleetOf(n)
	if !n.Subtest(t, "bootstrap", func(t *testing.T) {
		t.Log(n.Sh(t, up))
		n.ExpectOutput(t, framework.ListStaticPods, "etcd.yaml")
		n.ExpectOutput(t, framework.CountSystemKubeletStarts, "1")
		f.WaitForVersions(t, version)
		n.StartWeb(t)
	}) {
		return false
	}

	n.Subtest(t, "fallback", func(t *testing.T) {
		n.ForbidRestarts(t)
		n.RunFallbackSubtest(t, framework.SeatFault{Name: "is killed", Script: "kill -9 " + framework.KubeletPID, EventReason: "KubeletExited"})
	})

	n.Subtest(t, "power cut", func(t *testing.T) {
		n.ExpectSurvivesPowerCut(t)
		n.WaitForWeb(t)
	})

	n.Subtest(t, "a bad kubelet is rolled back, and a good one rolls out", func(t *testing.T) {
		f.WaitForRollout(t)
		f.ForbidDisruption(t)
		f.ExpectRolloutStalls(t, framework.SetKubeletArg("--image-gc-high-threshold=200"), "imageGCHighThresholdPercent")
		f.ExpectKubeletStarts(t, framework.KubeletCommand("rollback"), 0)
		good := framework.KubeletCommand("upgrade --drain never " + next)
		if next == version {
			good = framework.SetKubeletArg("--image-gc-low-threshold=70")
		}
		f.ExpectKubeletStarts(t, good, 1)
		f.WaitForVersions(t, next)
		n.WaitForWeb(t)
	})
	return true
}
