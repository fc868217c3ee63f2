package wait

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestUntilNotesEachReasonWhyNot(t *testing.T) {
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
