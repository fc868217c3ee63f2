//go:build e2e

package e2e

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
	usualPatience = 4 * time.Minute
	pollInterval  = 500 * time.Millisecond
	// slownessEnv multiplies every deadline, for a machine that is emulated.
	slownessEnv = "BOOTLET_E2E_SLOWNESS"
)

// patience is far more than any wait needs, even on a loaded machine.
func patience() time.Duration { return usualPatience * slowness() }

func slowness() time.Duration {
	factor, _ := strconv.Atoi(os.Getenv(slownessEnv))
	return time.Duration(max(factor, 1))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually calls check until it returns nil, or fails the test with its last error.
func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	start := time.Now()
	ctx := context.WithoutCancel(t.Context())
	must(t, lab.PollEvery(ctx, what, patience(), pollInterval, func(context.Context) error { return check() }))
	t.Logf("%s: after %.1fs", what, time.Since(start).Seconds())
}

// await waits for a script to succeed.
func (n *node) await(t *testing.T, what, script string) {
	t.Helper()
	eventually(t, what, func() error { return n.run(t, script).err })
}

// awaitOutput waits for a script to succeed and print want.
func (n *node) awaitOutput(t *testing.T, what, script, want string) {
	t.Helper()
	eventually(t, what, func() error {
		got, err := n.try(t, script)
		if err == nil && got != want {
			return fmt.Errorf("`%s` prints %q, not %q", script, got, want)
		}
		return err
	})
}
