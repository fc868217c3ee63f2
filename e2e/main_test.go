//go:build e2e

// Package e2e runs bootlet on real nodes. See docs/lab.md.
//
// One cluster exists at a time: a top-level test owns it, and its subtests share
// it. TestCore* run in `make test`. TestChaos*, TestVersions* and TestVM* have
// targets of their own, and all others run in `make test-all`.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

const binDir = "../bin"

func TestMain(m *testing.M) {
	if err := deleteOrphans(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
	m.Run()
}

// deleteOrphans removes the nodes of test runs that were killed, or told to keep them.
func deleteOrphans(ctx context.Context) error {
	l, err := lab.Open(binDir)
	if err != nil {
		return err
	}
	names, err := l.Names()
	if err != nil {
		return err
	}
	return l.Delete(ctx, slices.DeleteFunc(names, func(name string) bool {
		var owner, serial int
		_, err := fmt.Sscanf(name, nodeNameFormat, &owner, &serial)
		return err != nil || !errors.Is(syscall.Kill(owner, 0), syscall.ESRCH)
	})...)
}
