// Package testutil has helpers for tests: assertions, golden files, and traces of state machines.
package testutil

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// NoError ends the test if err is not nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns value, and panics if err is not nil. It takes a call's two results directly, so it cannot take t.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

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

// ErrorContains ends the test unless the text of err contains want.
func ErrorContains(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

// Golden fails the test unless the file at path holds want. Under `make docs` it writes the file instead.
func Golden(t *testing.T, path, want string) {
	t.Helper()
	if os.Getenv("BOOTLET_WRITE_DOCS") != "" {
		NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is out of date (%v): run make docs", path, err)
	}
}
