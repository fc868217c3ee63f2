//go:build e2e

// Package e2e runs bootlet on real nodes. See docs/lab.md.
//
// One cluster exists at a time: a top-level test owns it, and its subtests share
// it. TestCore* run in `make test`. TestChaos*, TestVersions*, TestVM*, TestDebian13 and
// TestConformance* have targets of their own, and all others run in `make test-all`.
package e2e

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

func TestMain(m *testing.M) {
	if err := framework.DeleteOrphanedNodes(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
	m.Run()
}
