package host

import (
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func nodeWith(t *testing.T, dirs ...string) nodestate.Node {
	node := nodestate.Node{Root: t.TempDir()}
	for _, dir := range dirs {
		if err := os.MkdirAll(node.Path(dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return node
}

func TestLockOutlastsTheDirectoriesThatAResetRemoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := nodeWith(t, unitDir, nodestate.RunDir)
		unlock, err := Lock(t.Context(), node, 0)
		if err = errors.Join(err, os.RemoveAll(node.Path(nodestate.RunDir))); err != nil {
			t.Fatal(err)
		}
		if _, err := Lock(t.Context(), node, ShortLockWait); !errors.Is(err, ErrLocked) {
			t.Errorf("a second command got %v", err)
		}
		time.AfterFunc(time.Second, unlock)
		second, err := Lock(t.Context(), node, ShortLockWait)
		if err != nil {
			t.Fatalf("a command that waited got %v", err)
		}
		second()
	})
}

func TestLockIsRefusedUntilATrialHasEnded(t *testing.T) {
	_, err := Lock(t.Context(), nodeWith(t, unitDir, TrialDir), 0)
	if !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), TrialUnit) {
		t.Errorf("got %v", err)
	}
}
