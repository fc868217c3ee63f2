// Package health runs the checks that package checks lists: on a host, in a probe pod, and against a new API server or add-on pod.
// Packages leaderprobe and ownobjects run the rest, with the objects that they own.
package health

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
)

const (
	// answerTimeout is how long a host's check waits for an answer. It keeps `bootlet status` under 2 s.
	answerTimeout = 1500 * time.Millisecond
	attemptEvery  = 150 * time.Millisecond
)

var errNoAnswer = errors.New("no answer")

// anyAttempt starts an attempt at intervals, without ending the earlier ones, and returns nil as soon as one succeeds. So neither a
// lost packet nor a slow answer fails a check. After timeout it returns the last attempt's error, or errNoAnswer.
func anyAttempt(ctx context.Context, timeout time.Duration, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	next := time.NewTimer(0)
	ended, last := make(chan error), errNoAnswer
	for {
		select {
		case <-next.C:
			next.Reset(attemptEvery)
			go func() {
				select {
				case ended <- attempt(ctx):
				case <-ctx.Done():
				}
			}()
		case err := <-ended:
			if err == nil {
				return nil
			}
			if timeout, ok := errors.AsType[net.Error](err); ctx.Err() == nil && (!ok || !timeout.Timeout()) {
				last = err
			}
		case <-ctx.Done():
			return last
		}
	}
}

// inParallel runs the checks at once, and returns their results in the same order.
func inParallel(runs ...func() checks.Result) checks.Results {
	results := make(checks.Results, len(runs))
	var running sync.WaitGroup
	for i, run := range runs {
		running.Go(func() { results[i] = run() })
	}
	running.Wait()
	return results
}
