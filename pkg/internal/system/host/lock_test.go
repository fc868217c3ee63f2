package host

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func rootWith(t *testing.T, dirs ...string) string {
	root := t.TempDir()
	for _, dir := range dirs {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestLockOutlastsTheDirectoriesThatAResetRemoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := rootWith(t, unitDir, nodestate.RunDir)
		unlock, err := Lock(t.Context(), root, 0)
		if err = errors.Join(err, os.RemoveAll(filepath.Join(root, nodestate.RunDir))); err != nil {
			t.Fatal(err)
		}
		if _, err := Lock(t.Context(), root, ShortLockWait); !errors.Is(err, ErrLocked) {
			t.Errorf("a second command got %v", err)
		}
		time.AfterFunc(time.Second, unlock)
		second, err := Lock(t.Context(), root, ShortLockWait)
		if err != nil {
			t.Fatalf("a command that waited got %v", err)
		}
		second()
	})
}

func TestLockIsRefusedUntilATrialHasEnded(t *testing.T) {
	_, err := Lock(t.Context(), rootWith(t, unitDir, TrialDir), 0)
	if !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), TrialUnit) {
		t.Errorf("got %v", err)
	}
}
