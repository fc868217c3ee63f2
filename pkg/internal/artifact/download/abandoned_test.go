package download

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestADownloadRemovesOnlyAbandonedPartialFiles(t *testing.T) {
	d, old := downloader(t), time.Now().Add(-48*time.Hour)
	partial := func(content string) string { return filepath.Join(d.Dir, digest(content)+".partial") }
	other := filepath.Join(d.Dir, digest("a whole bundle"))
	kept := map[string]bool{partial("abandoned"): false, partial("locked"): true, partial("recent"): true, other: true}
	for path := range kept {
		testutil.NoError(t, os.WriteFile(path, []byte("half"), 0o600))
		if path != partial("recent") {
			testutil.NoError(t, os.Chtimes(path, old, old))
		}
	}
	locked, err := openLocked(t.Context(), partial("locked"))
	testutil.NoError(t, err)
	defer func() { _ = locked.Close() }()

	testutil.NoError(t, fetch(t, d, site(t, serve(kubelet))))
	for path, want := range kept {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v; want it kept: %t", path, err, want)
		}
	}
}
