package host

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// ShortLockWait is longer than the agent holds the lock, and shorter than any command does.
	ShortLockWait = 5 * time.Second
	lockPoll      = 250 * time.Millisecond
)

// ErrLocked says that another process is changing the host.
var ErrLocked = errors.New("another bootlet is changing this host")

// Lock takes the lock for changes to the host, waiting for at most timeout. The kernel frees it when this process dies.
// The hidden commands that a trial runs must not take it: the trial's supervisor, of any release, holds it meanwhile.
func Lock(ctx context.Context, node nodestate.Node, timeout time.Duration) (unlock func(), err error) {
	return retryLock(ctx, timeout, func() (func(), error) {
		// A trial that has failed continues to change the host after its supervisor has ended.
		if node.Has(TrialDir) {
			return nil, hint.Errorf("%w: a new bootlet is on trial", ErrLocked).
				Fix("wait for %s to end, then run the same command again", TrialUnit)
		}
		return tryLock(node)
	})
}

// LockDespiteTrial is Lock without the check for a trial. It is for the trial's supervisor, and for a repair that has
// stopped the trial and must not be blocked by its leftover files.
func LockDespiteTrial(ctx context.Context, node nodestate.Node, timeout time.Duration) (unlock func(), err error) {
	return retryLock(ctx, timeout, func() (func(), error) { return tryLock(node) })
}

// StopTrial stops the trial of a new build, if there is one, and returns once the node is back on the previous build.
func StopTrial(ctx context.Context) error { return systemd.Stop(ctx, TrialUnit) }

// retryLock calls try until it succeeds. After timeout it returns the error of try unchanged.
func retryLock(ctx context.Context, timeout time.Duration, try func() (func(), error)) (unlock func(), err error) {
	deadline := time.Now().Add(timeout)
	err = wait.Until(ctx, "the host's lock", lockPoll, nil, func(context.Context) (err error) {
		unlock, err = try()
		if err != nil && (!errors.Is(err, ErrLocked) || !time.Now().Before(deadline)) {
			return wait.Permanent(err)
		}
		return err
	})
	return unlock, err
}

// tryLock locks systemd's directory, which bootlet neither makes nor removes. It also locks nodestate.RunDir, which is all that
// an earlier release's up, join and recover lock: a host's own copy of bootlet stays as it is through an upgrade.
func tryLock(node nodestate.Node) (func(), error) {
	var dirs []*os.File
	unlock := func() {
		for _, dir := range dirs {
			_ = dir.Close() // it was only read
		}
	}
	for _, path := range []string{unitDir, nodestate.RunDir} {
		dir, err := os.Open(node.Path(path))
		// A blank host has no RunDir. On one without systemd, only a reset gets past its checks.
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			dirs = append(dirs, dir)
			err = fsutil.TryLock(dir)
		}
		if errors.Is(err, fsutil.ErrLocked) {
			err = hint.Errorf("%w: 'lslocks' shows which process holds %s", ErrLocked, path).
				Fix("let it end, or interrupt it, then run the same command again")
		}
		if err != nil {
			unlock()
			return nil, err
		}
	}
	return unlock, nil
}
