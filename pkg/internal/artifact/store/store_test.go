package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func emptyStore(t *testing.T) Store {
	dir := t.TempDir()
	return New(statefile.Dir{dir + "/state", dir + "/spare"})
}

func mirrored(t *testing.T, s Store, content string) string {
	t.Helper()
	sha, err := s.Add(strings.NewReader(content), "")
	testutil.NoError(t, err)
	testutil.NoError(t, s.Replicate(sha))
	return sha
}

func TestDamageToOneCopyIsDetectedSurvivedAndRepaired(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"overwritten":    func(path string) error { return os.WriteFile(path, []byte("garbage in its place"), 0) },
		"truncated":      func(path string) error { return os.Truncate(path, 0) },
		"deleted":        func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"not executable": func(path string) error { return os.Chmod(path, 0o644) },
	} {
		t.Run(name, func(t *testing.T) {
			s := emptyStore(t)
			sha := mirrored(t, s, "kubelet")
			first, second, stamp := binaryPath(s.dirs[0], sha), binaryPath(s.dirs[1], sha), s.Stamp(sha)
			testutil.NoError(t, damage(first))
			if s.Stamp(sha) == stamp {
				t.Error("the stamp did not change")
			}
			if path, err := s.Path(sha); path != second {
				t.Fatalf("Path = %q, %v; want the second copy", path, err)
			}
			testutil.NoError(t, s.Replicate(sha))
			if path, err := s.Path(sha); path != first {
				t.Fatalf("after Mirror, Path = %q, %v; want the first copy", path, err)
			}
		})
	}
}

func TestMirrorLeavesWholeCopiesAlone(t *testing.T) {
	s := emptyStore(t)
	sha := mirrored(t, s, "kubelet")
	stamp := s.Stamp(sha)
	mirrored(t, s, "kubelet")
	if s.Stamp(sha) != stamp {
		t.Error("a whole copy was written again")
	}
}

func TestDamageIsNotAbsence(t *testing.T) {
	s := emptyStore(t)
	if _, err := s.Path(strings.Repeat("a", 64)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing binary gives %v", err)
	}
	sha := mirrored(t, s, "kubelet")
	for _, path := range s.dirs.Sub(sha).Sub(binaryName) {
		testutil.NoError(t, os.Truncate(path, 3))
	}
	if _, err := s.Path(sha); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a damaged binary gives %v", err)
	}
	if err := s.Replicate(sha); err == nil {
		t.Error("damage was mirrored")
	}
}

func TestAddStoresNothingButWhatWasAskedFor(t *testing.T) {
	s := emptyStore(t)
	for _, want := range []string{fmt.Sprintf("%x", sha256.Sum256([]byte("other"))), "../escape"} {
		if _, err := s.Add(strings.NewReader("kubelet"), want); err == nil {
			t.Errorf("stored as %s", want)
		}
	}
	if entries, _ := os.ReadDir(s.dirs[0]); len(entries) > 0 {
		t.Errorf("left %v", entries)
	}
}

func TestPruneKeepsListedBinariesAndRecentTemporaryFiles(t *testing.T) {
	s := emptyStore(t)
	kept, old := mirrored(t, s, "kept"), mirrored(t, s, "old")
	living, abandoned := s.dirs[0]+"/.incoming-1", s.dirs[0]+"/.incoming-2"
	testutil.NoError(t, errors.Join(os.WriteFile(living, nil, 0o600), os.WriteFile(abandoned, nil, 0o600)))
	testutil.NoError(t, os.Chtimes(abandoned, time.Time{}, time.Now().Add(-2*abandonedAfter)))
	testutil.NoError(t, s.Prune([]string{kept}))
	for path, want := range map[string]bool{
		binaryPath(s.dirs[0], kept): true, binaryPath(s.dirs[1], kept): true, living: true,
		binaryPath(s.dirs[0], old): false, binaryPath(s.dirs[1], old): false, abandoned: false,
	} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v; want it kept: %t", path, err, want)
		}
	}
}
