package testutil

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Files returns the content of each regular file below dir, by its path from there with a leading slash.
func Files(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[strings.TrimPrefix(path, dir)] = string(Must(os.ReadFile(path)))
		}
		return err
	}))
	return files
}

// ErrorContains ends the test unless err says want.
func ErrorContains(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}
