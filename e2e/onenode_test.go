//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

// TestCoreOneNode shares one cluster among two groups of faults. Each group leaves the cluster healthy.
func TestCoreOneNode(t *testing.T) {
	n := framework.NewCluster(t)
	n.Subtest(t, "control plane", func(t *testing.T) { changeControlPlane(t, n) })
	n.Subtest(t, "seat", func(t *testing.T) { breakKubelet(t, n) })
}
