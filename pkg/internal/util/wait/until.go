// Package wait is the one way to poll, retry and reconcile. A wait that times out says what it waited for, and why.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Until calls check at each interval until it returns nil. It is Options.Until for the common case.
func Until(ctx context.Context, what string, interval time.Duration, note func(string), check func(context.Context) error) error {
	return Options{Interval: interval, OnRetry: note}.Until(ctx, what, check)
}

// Options set the pace and the limits of a wait.
type Options struct {
	// Interval is the pause after a failed check. If MaxInterval is set, the pause doubles each time, up to that.
	Interval, MaxInterval time.Duration
	// Pause, if set, replaces the intervals. It receives the duration of the whole wait so far, and that of the last check.
	Pause func(waited, check time.Duration) time.Duration
	// Timeout, if set, ends the wait and the check that is under way.
	Timeout time.Duration
	// Attempts, if set, is the number of failed checks after which the last error is returned as it is.
	Attempts int
	// OnRetry, if set, receives the error of each failed check.
	OnRetry func(string)
}

// Until calls check until it returns nil or a Permanent error, or the Attempts or ctx end. On a timeout, the error names what was
// awaited and wraps the last error of check. If ctx was cancelled, the error is the cause of that alone.
func (o Options) Until(ctx context.Context, what string, check func(context.Context) error) error {
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	began, pause := time.Now(), o.Interval
	var last error
	for attempt := 1; ; attempt++ {
		checkBegan := time.Now()
		err := check(ctx)
		if permanent, ok := errors.AsType[permanentError](err); ok {
			return permanent.error
		}
		if err == nil || attempt == o.Attempts {
			return err
		}
		// An error that the end of ctx has caused says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if o.OnRetry != nil {
			o.OnRetry(last.Error())
		}
		if o.Pause != nil {
			pause = o.Pause(time.Since(began), time.Since(checkBegan))
		}
		if cause := Sleep(ctx, pause); errors.Is(cause, context.DeadlineExceeded) {
			return fmt.Errorf("timed out after %s waiting for %s\n%w", time.Since(began).Round(time.Second), what, last)
		} else if cause != nil {
			return cause
		}
		pause = max(o.Interval, min(2*pause, o.MaxInterval))
	}
}

// Sleep pauses for that long. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Permanent marks an error that a retry cannot fix. Until returns such an error at once, without the mark.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err, or an error that it wraps, was marked by Permanent.
func IsPermanent(err error) bool { return errors.As(err, new(permanentError)) }

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Call runs do and returns its result, or returns the cause of ctx as soon as ctx ends.
// It is for reads that no context can interrupt, as of a pipe or a terminal. Such a read is left running.
func Call[T any](ctx context.Context, do func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := do()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
