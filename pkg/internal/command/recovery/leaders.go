package recovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/feature/leaderprobe"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// rejectionTimeout is how long the API must reject a test object before its leader is left untested.
// It is longer than a new API server takes to learn of namespaces, accounts and exemptions.
const rejectionTimeout = 15 * time.Second

// testLeaders runs testLeader for the controller manager and the scheduler at once.
func (r *recoverer) testLeaders(ctx context.Context, note, warn func(string)) error {
	checks, ctx := errgroup.WithContext(ctx)
	for _, component := range []string{names.ControllerManager, names.Scheduler} {
		checks.Go(func() error { return r.testLeader(ctx, component, note, warn) })
	}
	return checks.Wait()
}

// testLeader waits until a component's leader has processed a test object. It only warns if the API rejects that object, as a quota may.
func (r *recoverer) testLeader(ctx context.Context, component string, note, warn func(string)) error {
	prober := leaderprobe.Prober{Client: r.Client, PauseImage: r.Settings.PauseImage, Log: slog.New(slog.DiscardHandler)}
	lastSet := time.Now()
	return wait.Until(ctx, component+" to do its work", poll, note, func(ctx context.Context) error {
		working, err := prober.Probe(ctx, component)
		switch {
		case err == nil && !working:
			err = hint.Errorf("%s looks healthy, but does no work", component).Fix("see 'kubectl -n %s logs ds/%s'", names.Namespace, component)
			return wait.Permanent(pivot.ComponentError{Component: component, Err: err})
		case !errors.Is(err, leaderprobe.ErrTestObjectNotCreated):
			lastSet = time.Now()
			return err
		case time.Since(lastSet) < rejectionTimeout:
			return err
		}
		// If this write succeeds, the API is healthy and has rejected the test object. If not, the API is down, and the wait continues.
		if prober.PublishUntested(ctx, component, err) != nil {
			lastSet = time.Now()
			return err
		}
		warn(fmt.Sprintf("it is unknown whether %s does its work: %v", component, err))
		return nil
	})
}
