// Package testutil keeps a generated file of the repository up to date. Only tests use it.
package testutil

import (
	"os"
	"testing"
)

// Golden fails unless the file holds want. Under `make docs` it writes that.
func Golden(t *testing.T, path, want string) {
	t.Helper()
	if os.Getenv("BOOTLET_WRITE_DOCS") != "" {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is out of date (%v): run make docs", path, err)
	}
}
