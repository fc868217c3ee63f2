//go:build e2e

package framework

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

const (
	// BinDir is the checkout's bin directory. It is relative to e2e/, where `go test` runs the scenarios.
	BinDir = "../bin"
	// nodeNameFormat makes a node's name from the PID of its test process and a serial number.
	nodeNameFormat = "e2e-%d-%d"
)

// DeleteOrphanedNodes deletes the nodes of earlier test runs that were killed, or were told to keep their nodes.
func DeleteOrphanedNodes(ctx context.Context) error {
	l, err := lab.Open(BinDir)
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

func unusedNodeName(t *testing.T, l *lab.Lab) string {
	t.Helper()
	taken, err := l.Names()
	Must(t, err)
	for serial := 1; ; serial++ {
		if name := fmt.Sprintf(nodeNameFormat, os.Getpid(), serial); !slices.Contains(taken, name) {
			return name
		}
	}
}
