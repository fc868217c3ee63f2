package store

import (
	"os"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestAHoldLastsUntilTheNodeNeedsTheBinaryOrAWeekHasPassed(t *testing.T) {
	s := emptyStore(t)
	taken, forgotten := mirrored(t, s, "taken"), mirrored(t, s, "forgotten")
	expect := func(keep []string, hasTaken, hasForgotten bool) {
		t.Helper()
		testutil.NoError(t, s.Prune(keep))
		_, takenErr := s.Path(taken)
		_, forgottenErr := s.Path(forgotten)
		if (takenErr == nil) != hasTaken || (forgottenErr == nil) != hasForgotten {
			t.Errorf("got %v and %v", takenErr, forgottenErr)
		}
	}
	testutil.NoError(t, s.Hold(taken))
	testutil.NoError(t, s.Hold(forgotten))
	expect(nil, true, true)
	expect([]string{taken}, true, true)
	expect(nil, false, true)
	testutil.NoError(t, os.Chtimes(s.holdPath(forgotten), time.Time{}, time.Now().Add(-holdDuration)))
	expect(nil, false, false)
}
