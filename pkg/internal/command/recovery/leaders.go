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

// refusedFor is how long the API must refuse a task before its leader is left untested.
// It outlasts the time that a new API server takes to learn of namespaces, accounts and exemptions.
const refusedFor = 15 * time.Second

// awaitWork sets each leader a task. warn hears of one whose task the API refuses, as a quota may.
func (r *run) awaitWork(ctx context.Context, note, warn func(string)) error {
	checks, ctx := errgroup.WithContext(ctx)
	for _, component := range []string{names.ControllerManager, names.Scheduler} {
		checks.Go(func() error { return r.awaitLeader(ctx, component, note, warn) })
	}
	return checks.Wait()
}

func (r *run) awaitLeader(ctx context.Context, component string, note, warn func(string)) error {
	prober := leaderprobe.Prober{Client: r.Client, PauseImage: r.Settings.PauseImage, Log: slog.New(slog.DiscardHandler)}
	lastSet := time.Now()
	return wait.Until(ctx, component+" to do its work", poll, note, func(ctx context.Context) error {
		working, err := prober.Probe(ctx, component)
		switch {
		case err == nil && !working:
			err = hint.Errorf("%s looks healthy, but does no work", component).Fix("see 'kubectl -n %s logs ds/%s'", names.Namespace, component)
			return wait.Permanent(pivot.Unfit{Component: component, Err: err})
		case !errors.Is(err, leaderprobe.ErrTaskNotSet):
			lastSet = time.Now()
			return err
		case time.Since(lastSet) < refusedFor:
			return err
		}
		// An API that takes this write is well, and has refused the task. One that does not is still to be waited for.
		if prober.PublishUntested(ctx, component, err) != nil {
			lastSet = time.Now()
			return err
		}
		warn(fmt.Sprintf("it is unknown whether %s does its work: %v", component, err))
		return nil
	})
}
