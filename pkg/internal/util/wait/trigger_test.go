package wait

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoopRunsNowWhenRaisedAndAfterItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 80*time.Second)
		defer cancel()
		signal, start := NewTrigger(), time.Now()
		time.AfterFunc(10*time.Second, signal.Raise)
		var got []time.Duration
		signal.Loop(ctx, func(context.Context) time.Duration {
			// What happens while the job runs is not lost, and counts once.
			if got = append(got, time.Since(start)); len(got) == 1 {
				signal.Raise()
				signal.Raise()
			}
			return time.Minute
		})
		if want := []time.Duration{0, 0, 10 * time.Second, 70 * time.Second}; !slices.Equal(got, want) {
			t.Errorf("ran at %v, want %v", got, want)
		}
	})
}

func TestReconcileBacksOffUntilTheJobSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		want := []time.Duration{
			0, 100 * ms, 200 * ms, 400 * ms, 800 * ms, 1600 * ms, 3200 * ms, 6400 * ms, 10000 * ms, 10000 * ms, time.Hour, 100 * ms,
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var waits []time.Duration
		last, failures := time.Now(), 0
		NewTrigger().Reconcile(ctx, time.Hour, func(context.Context) error {
			waits, last = append(waits, time.Since(last)), time.Now()
			switch len(waits) {
			case 10:
				return nil
			case len(want):
				cancel()
			}
			return errors.New("refused")
		}, func(error) { failures++ })
		if !slices.Equal(waits, want) {
			t.Errorf("waited %v, want %v", waits, want)
		}
		if failures != 10 {
			t.Errorf("%d failures were told, want all but the success and the one at the end", failures)
		}
	})
}
