package fsutil

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func expectFile(t *testing.T, path, content string, mode fs.FileMode) fs.FileInfo {
	t.Helper()
	got, err := os.ReadFile(path)
	testutil.NoError(t, err)
	info, err := os.Lstat(path)
	testutil.NoError(t, err)
	if string(got) != content || info.Mode() != mode {
		t.Fatalf("%s holds %q with mode %s, want %q with %s", path, got, info.Mode(), content, mode)
	}
	return info
}

func TestWriteReplacesOnlyWhatDiffers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file")
	testutil.NoError(t, WriteFile(path, []byte("one"), 0o644))
	first := expectFile(t, path, "one", 0o644)
	testutil.NoError(t, WriteFile(path, []byte("one"), 0o644))
	if !os.SameFile(first, expectFile(t, path, "one", 0o644)) {
		t.Error("a file that was right was written again")
	}
	testutil.NoError(t, WriteFile(path, []byte("two"), 0o644))
	if os.SameFile(first, expectFile(t, path, "two", 0o644)) {
		t.Error("the file was changed in place")
	}
	testutil.NoError(t, WriteFile(path, []byte("two"), 0o600))
	expectFile(t, path, "two", 0o600)
}

func TestModesIgnoreTheUmask(t *testing.T) {
	root := t.TempDir()
	defer syscall.Umask(syscall.Umask(0o077))
	testutil.NoError(t, MkdirAll(filepath.Join(root, "a/b"), 0o750))
	testutil.NoError(t, WriteFile(filepath.Join(root, "a/b/c"), nil, 0o644))
	for name, want := range map[string]fs.FileMode{"a": 0o755, "a/b": 0o750, "a/b/c": 0o644} {
		info, err := os.Stat(filepath.Join(root, name))
		testutil.NoError(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %s, want %s", name, info.Mode(), want)
		}
	}
}

type readerFunc func() error

func (f readerFunc) Read([]byte) (int, error) { return 0, f() }

func TestUnfinishedWriteIsNeverSeen(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "pod.yaml")
	testutil.NoError(t, WriteFile(path, []byte("old"), 0o600))
	midway := readerFunc(func() error {
		expectFile(t, path, "old", 0o600)
		// A kubelet reads every file whose name does not start with a dot.
		if visible, _ := filepath.Glob(filepath.Join(dir, "[^.]*")); len(visible) != 1 {
			t.Errorf("a kubelet would read %v", visible)
		}
		return iotest.ErrTimeout
	})
	if err := WriteFileFrom(path, io.MultiReader(strings.NewReader("half"), midway), 0o600); !errors.Is(err, iotest.ErrTimeout) {
		t.Fatalf("got %v, want the reader's error", err)
	}
	expectFile(t, path, "old", 0o600)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestSymlinksAreReplacedNotFollowed(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "bin", "link")
	testutil.NoError(t, WriteFile(target, []byte("kept"), 0o600))
	for _, to := range []string{"elsewhere", target, target} {
		testutil.NoError(t, Symlink(to, link))
		if got, _ := os.Readlink(link); got != to {
			t.Fatalf("the link points at %q, want %q", got, to)
		}
	}
	testutil.NoError(t, WriteFile(link, []byte("new"), 0o600))
	expectFile(t, link, "new", 0o600)
	expectFile(t, target, "kept", 0o600)
}

func TestRemoveCanRunAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	testutil.NoError(t, WriteFile(path, nil, 0o600))
	if MkdirAll(path, 0o700) == nil {
		t.Error("a file passed for a directory")
	}
	testutil.NoError(t, errors.Join(Remove(path), Remove(path)))
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file is still there: %v", err)
	}
}
