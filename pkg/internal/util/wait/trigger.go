package wait

import (
	"context"
	"time"
)

// Trigger remembers that something happened, however often.
type Trigger chan struct{}

// NewTrigger returns a Signal that has not been raised.
func NewTrigger() Trigger { return make(Trigger, 1) }

// Raise never blocks.
func (s Trigger) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Loop runs job now, whenever s is raised, and after the wait that job returns, until ctx ends.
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

// Reconcile is Loop for a job that can fail. It runs every period, and sooner after a failure.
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
