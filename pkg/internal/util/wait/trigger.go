package wait

import (
	"context"
	"time"
)

// Trigger wakes a loop when something has changed. Several calls of Raise before the loop runs count as one.
type Trigger chan struct{}

// NewTrigger returns a Trigger that has not been raised.
func NewTrigger() Trigger { return make(Trigger, 1) }

// Raise makes the loop run again. It never blocks.
func (s Trigger) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Loop runs job at once, then whenever s is raised or the delay that job returned has passed, until ctx ends.
func (s Trigger) Loop(ctx context.Context, job func(context.Context) time.Duration) {
	for ctx.Err() == nil {
		wait := job(ctx)
		select {
		case <-ctx.Done():
		case <-s:
		case <-time.After(wait):
		}
	}
}

// Reconcile is Loop for a job that can fail. It runs every period. After an error it calls failed, and retries with backoff.
func (s Trigger) Reconcile(ctx context.Context, period time.Duration, job func(context.Context) error, failed func(error)) {
	const firstRetry, longestRetry = 100 * time.Millisecond, 10 * time.Second
	var retry time.Duration
	s.Loop(ctx, func(ctx context.Context) time.Duration {
		err := job(ctx)
		if err == nil || ctx.Err() != nil {
			retry = 0
			return period
		}
		failed(err)
		retry = min(max(2*retry, firstRetry), longestRetry)
		return retry
	})
}
