package wait

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestUntilReportsEachFailedCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := []error{errors.New("refused"), errors.New("starting"), nil}
		var notes []string
		err := Until(t.Context(), "the API", time.Second, func(note string) { notes = append(notes, note) },
			func(context.Context) error { return answers[len(notes)] })
		if err != nil || !slices.Equal(notes, []string{"refused", "starting"}) {
			t.Errorf("got %v after %q", err, notes)
		}
	})
}

func TestATimeoutNamesTheLastRealReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		reason, asked := errors.New("etcd is not ready"), false
		err := Until(ctx, "the API", time.Second, nil, func(ctx context.Context) error {
			if !asked {
				asked = true
				return reason
			}
			<-ctx.Done()
			return ctx.Err()
		})
		if !errors.Is(err, reason) || err.Error() != "timed out after 1m0s waiting for the API\netcd is not ready" {
			t.Errorf("got %q", err)
		}
	})
}

func TestACauseIsGivenAlone(t *testing.T) {
	ctx, fail := context.WithCancelCause(t.Context())
	cause := errors.New("etcd cannot start")
	err := Until(ctx, "the API", time.Hour, nil, func(context.Context) error {
		fail(cause)
		return errors.New("refused")
	})
	if !errors.Is(err, cause) || err.Error() != cause.Error() {
		t.Errorf("got %q", err)
	}
}

func TestOptionsPaceAndEndAWait(t *testing.T) {
	const s = time.Second
	failure := errors.New("refused")
	for name, c := range map[string]struct {
		options Options
		checks  []time.Duration
		want    string
	}{
		"attempts": {Options{Interval: s, Attempts: 3}, []time.Duration{0, s, 2 * s}, "refused"},
		"backoff":  {Options{Interval: s, MaxInterval: 3 * s, Attempts: 5}, []time.Duration{0, s, 3 * s, 6 * s, 9 * s}, "refused"},
		"timeout":  {Options{Interval: 2 * s, Timeout: 3 * s}, []time.Duration{0, 2 * s}, "timed out after 3s waiting for etcd\nrefused"},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			var checks []time.Duration
			err := c.options.Until(t.Context(), "etcd", func(context.Context) error {
				checks = append(checks, time.Since(began))
				return failure
			})
			if !errors.Is(err, failure) || err.Error() != c.want || !slices.Equal(checks, c.checks) {
				t.Errorf("%s: checked at %v, and got %q", name, checks, err)
			}
		})
	}
}

func TestAPermanentErrorKeepsItsCause(t *testing.T) {
	marked := fmt.Errorf("read: %w", Permanent(fs.ErrNotExist))
	if !IsPermanent(marked) || !errors.Is(marked, fs.ErrNotExist) || IsPermanent(fs.ErrNotExist) {
		t.Error("the mark or the cause is lost")
	}
}

func TestPauseSetsThePace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var given []time.Duration
		pause := func(waited, check time.Duration) time.Duration {
			given = append(given, waited, check)
			return 2 * check
		}
		_ = Options{Pause: pause, Attempts: 3}.Until(t.Context(), "nothing", func(context.Context) error {
			time.Sleep(time.Second)
			return errors.New("not yet")
		})
		if want := []time.Duration{time.Second, time.Second, 4 * time.Second, time.Second}; !slices.Equal(given, want) {
			t.Errorf("Pause got %v, want %v", given, want)
		}
	})
}
