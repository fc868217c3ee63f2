package fsutil

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestOnlyFilesOfKilledRunsAreRemoved(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", dir)
	liveDir, remove, err := MkdirTemp()
	testutil.NoError(t, err)
	defer remove()
	live, err := CreateTemp(dir)
	testutil.NoError(t, err)
	defer func() { _ = live.Close() }()
	killed, err := CreateTemp(dir)
	testutil.NoError(t, err)
	killedDir, link, users := dir+"/.bootlet-1.partial", dir+"/.bootlet-2.partial", dir+"/.bootlet-notes.partial"
	testutil.NoError(t, errors.Join(killed.Close(), os.MkdirAll(killedDir+"/store", 0o700)))
	testutil.NoError(t, errors.Join(os.Symlink(elsewhere, link), os.Mkdir(users, 0o700)))

	RemoveStaleTemp(dir)
	for path, want := range map[string]bool{
		live.Name(): true, liveDir: true, link: true, users: true, killed.Name(): false, killedDir: false,
	} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v; want it kept: %t", path, err, want)
		}
	}
}

func TestConcurrentRunsKeepEachOthersFiles(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			for range 50 {
				dir, remove, err := MkdirTemp()
				if err == nil {
					RemoveStaleTemp(os.TempDir())
					err = os.WriteFile(filepath.Join(dir, "layer"), nil, 0o600)
					remove()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	runs.Wait()
}
