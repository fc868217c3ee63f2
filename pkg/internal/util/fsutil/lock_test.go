package fsutil

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestALockHasOneHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		unlock, err := Lock(t.Context(), dir, time.Second)
		testutil.NoError(t, err)
		other := testutil.Must(os.Open(dir))
		if err := TryLock(other); !errors.Is(err, ErrLocked) || IsAbandoned(other) {
			t.Errorf("a second holder got %v", err)
		}
		testutil.NoError(t, other.Close())

		short, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := Lock(short, dir, time.Second); !errors.Is(err, ErrLocked) {
			t.Errorf("a wait for a held lock ended with %v", err)
		}
		time.AfterFunc(time.Hour, unlock)
		unlock, err = Lock(t.Context(), dir, time.Second)
		testutil.NoError(t, err)
		unlock()
	})
}
