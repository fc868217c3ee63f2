package lab

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Poll is PollEvery for checks that cost next to nothing.
func Poll(ctx context.Context, what string, timeout time.Duration, check func(context.Context) error) error {
	return PollEvery(ctx, what, timeout, 20*time.Millisecond, check)
}

// PollEvery calls check until it returns nil. If time runs out, the error says
// what was awaited and why the last check failed.
func PollEvery(ctx context.Context, what string, timeout, interval time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("not within %s", timeout))
	defer cancel()
	var last error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if errors.As(err, new(finalError)) {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		// A check that the deadline cut short says less than the one before.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, context.Cause(ctx), last)
		case <-time.After(interval):
		}
	}
}

// finalError ends a poll at once.
type finalError struct{ error }
