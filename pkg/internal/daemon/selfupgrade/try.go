// Package selfupgrade replaces a node's bootlet with a new build, once that has passed a trial. The previous
// build supervises the trial, so the rollback never depends on the build that is on trial.
package selfupgrade

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// The hidden commands by which one bootlet tries another.
const (
	SuperviseCommand  = "supervise-trial"
	ConcludeCommand   = "conclude-trial"
	SelfCheckCommand  = "self-check"
	WriteUnitsCommand = "write-units"
)

const (
	poll = 500 * time.Millisecond
	// concludeTimeout is systemd's limit for Conclude. The rollback has a shorter deadline of its own.
	concludeTimeout = 15 * time.Minute
)

// Try upgrades the node's bootlet to binary. It returns nil once the node's daemons run that build, or the reason
// for a failure after the rollback. Each attempt is made once: a caller that the trial has restarted calls again
// with the same arguments, and gets the result. The end of ctx does not stop the trial.
func Try(ctx context.Context, node nodestate.Node, binary, attempt string) error {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	sha, err := fsutil.SHA256(binary)
	if err != nil {
		return err
	}
	started := false
	return wait.Until(ctx, "the trial of the new bootlet", poll, nil, func(ctx context.Context) error {
		// The unit is asked first: once it has ended, the record is final.
		if state, err := systemd.ActiveState(ctx, host.TrialUnit); err != nil {
			return err
		} else if state != "inactive" && state != "failed" {
			return fmt.Errorf("%s is %s", host.TrialUnit, state)
		}
		r, err := recordFor(node, sha, attempt)
		switch {
		case err != nil:
			return wait.Permanent(err)
		case r.Ended && r.Failure != "":
			return wait.Permanent(errors.New(r.Failure))
		case r.Ended:
			return nil
		case systemd.ShuttingDown(ctx):
			started = false
			return errors.New("the host is shutting down")
		case started:
			lines := systemd.LastLines(ctx, host.TrialUnit, 5)
			return wait.Permanent(fmt.Errorf("%s ended without an outcome\n%s", host.TrialUnit, strings.Join(lines, "\n")))
		}
		if started, err = supervisorUnit(r, binary).Start(ctx); err != nil {
			return wait.Permanent(err)
		}
		return errors.New("it has just begun")
	})
}

// supervisorUnit returns the transient unit in which the previous build runs Supervise, and then Conclude.
func supervisorUnit(r upgradeRecord, binary string) systemd.Transient {
	return systemd.Transient{
		Unit: host.TrialUnit, Description: "Trial of a new bootlet", RunDir: host.TrialDir, StopTimeout: concludeTimeout,
		Command:      []string{r.Previous, "internal", SuperviseCommand, "--", binary, r.Attempt},
		ExecStopPost: []string{r.Previous, "internal", ConcludeCommand},
	}
}

// Installed returns the SHA-256 of the node's bootlet, in hex.
func Installed() (string, error) { return fsutil.SHA256(nodestate.Binary) }
