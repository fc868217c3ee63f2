package lab

import (
	"os"
	"path/filepath"
	"testing"
)

// The check is tested without the ioctl, which would stop the test's own disk if it failed.
func TestAPowerCutIsRefusedOnAnyOtherFilesystem(t *testing.T) {
	path := t.TempDir()
	dir, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	for _, image := range []string{filepath.Join(path, diskFile), ""} {
		if err := checkBackedBy(dir, image); err == nil {
			t.Errorf("a plain directory passes for a mount of %q", image)
		}
	}
}
