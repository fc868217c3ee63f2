package release

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestADownloadRemovesOnlyAbandonedPartialFiles(t *testing.T) {
	d, old := downloader(t), time.Now().Add(-48*time.Hour)
	partial := func(content string) string { return filepath.Join(d.Dir, digest(content)+".partial") }
	other := filepath.Join(d.Dir, digest("a whole bundle"))
	kept := map[string]bool{partial("abandoned"): false, partial("locked"): true, partial("recent"): true, other: true}
	for path := range kept {
		must(t, os.WriteFile(path, []byte("half"), 0o600))
		if path != partial("recent") {
			must(t, os.Chtimes(path, old, old))
		}
	}
	locked, err := openLocked(t.Context(), partial("locked"))
	must(t, err)
	defer func() { _ = locked.Close() }()

	must(t, fetch(t, d, site(t, serve(kubelet))))
	for path, want := range kept {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v; want it kept: %t", path, err, want)
		}
	}
}
