package linux

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestCgroupHierarchies(t *testing.T) {
	root := t.TempDir()
	expect := func(want ...string) {
		t.Helper()
		if got, err := CgroupHierarchies(root); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
	memory := filepath.Join(root, "memory")
	// In cgroup v1, controllers that share a hierarchy have links to it.
	if err := errors.Join(os.Mkdir(memory, 0o755), os.Symlink("memory", filepath.Join(root, "link"))); err != nil {
		t.Fatal(err)
	}
	expect(memory)
	if err := os.WriteFile(filepath.Join(root, "cgroup.controllers"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	expect(root)
}
