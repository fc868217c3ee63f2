//go:build e2e

package framework

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	defaultWaitTimeout = 4 * time.Minute
	pollInterval       = 500 * time.Millisecond
	// SlownessEnv names the environment variable that multiplies every timeout, for a slow or emulated machine.
	SlownessEnv = "BOOTLET_E2E_SLOWNESS"
)

// WaitTimeout returns the timeout of each wait. It is far longer than any wait needs, even on a loaded machine.
func WaitTimeout() time.Duration { return defaultWaitTimeout * slowness() }

func slowness() time.Duration {
	factor, _ := strconv.Atoi(os.Getenv(SlownessEnv))
	return time.Duration(max(factor, 1))
}

// Eventually calls check until it returns nil. After WaitTimeout it fails the test with the last error.
func Eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	start := time.Now()
	ctx := context.WithoutCancel(t.Context())
	Must(t, lab.PollEvery(ctx, what, WaitTimeout(), pollInterval, func(context.Context) error { return check() }))
	t.Logf("%s: after %.1fs", what, time.Since(start).Seconds())
}

// Consistently calls check repeatedly for the given duration, and fails the test at the first error.
func Consistently(t *testing.T, what string, duration time.Duration, check func() error) {
	t.Helper()
	for began := time.Now(); time.Since(began) < duration; time.Sleep(pollInterval) {
		if err := check(); err != nil {
			t.Fatalf("%s, but after %.1fs: %v", what, time.Since(began).Seconds(), err)
		}
	}
}

// Succeeds returns a check for Consistently or Eventually that runs a script.
func (n *Node) Succeeds(t *testing.T, script string) func() error {
	return func() error { return n.Run(t, script).Err }
}

// WaitFor waits for a script to succeed.
func (n *Node) WaitFor(t *testing.T, what, script string) {
	t.Helper()
	Eventually(t, what, func() error { return n.Run(t, script).Err })
}

// WaitForOutput waits for a script to succeed and print want.
func (n *Node) WaitForOutput(t *testing.T, what, script, want string) {
	t.Helper()
	Eventually(t, what, func() error {
		got, err := n.Try(t, script)
		if err == nil && got != want {
			return fmt.Errorf("`%s` prints %q, not %q", script, got, want)
		}
		return err
	})
}
