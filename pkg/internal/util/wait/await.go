// Package wait waits for conditions, and says what was missing when time runs out.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Until asks check at each interval until it returns nil. note, if set, hears each reason why not.
// A context that was cancelled with a cause of its own gives that cause alone.
func Until(ctx context.Context, what string, interval time.Duration, note func(string), check func(context.Context) error) error {
	began := time.Now()
	var last error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if final, ok := errors.AsType[finalError](err); ok {
			return final.error
		}
		// An error that the end of ctx has caused says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if note != nil {
			note(last.Error())
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			if cause := context.Cause(ctx); !errors.Is(cause, context.DeadlineExceeded) {
				return cause
			}
			return fmt.Errorf("timed out after %s waiting for %s\n%w", time.Since(began).Round(time.Second), what, last)
		}
	}
}

// Final marks an error that waiting will not mend: Until returns it at once.
func Final(err error) error { return finalError{err} }

type finalError struct{ error }
