package store

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// IsDigest reports whether text is a SHA-256 as the store spells it.
func IsDigest(text string) bool {
	return len(text) == 2*sha256.Size && strings.Trim(text, "0123456789abcdef") == ""
}

func CheckDigest(sha string) error {
	if !IsDigest(sha) {
		return fmt.Errorf("%.80q is not a SHA-256: it takes 64 lower-case hex digits", sha)
	}
	return nil
}

func verify(path, sha string) error {
	got, err := fsutil.SHA256(path)
	if err == nil && got != sha {
		return fmt.Errorf("%s is damaged: it does not match its checksum", path)
	}
	return err
}

// holds reports whether path is just as add leaves it.
func holds(path, sha string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode() == binaryMode && verify(path, sha) == nil
}

// shared reports whether path has other hard links, through which it could be damaged.
func shared(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && stat.Nlink > 1
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func makeExecutable(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode() == binaryMode {
		return err
	}
	return os.Chmod(path, binaryMode)
}

// Stamp changes whenever a copy of the binary appears, goes, is written to or changes mode.
// It reads no content, so callers can tell cheaply when Path needs asking again.
func (s Store) Stamp(sha string) string {
	var stamp strings.Builder
	for _, mirror := range s.mirrors {
		var stat unix.Stat_t
		_ = unix.Stat(binaryPath(mirror, sha), &stat) // a missing copy is all zeros
		fmt.Fprintf(&stamp, "%d/%d/%o/%d/%d;", stat.Ino, stat.Size, stat.Mode, stat.Mtim.Nano(), stat.Ctim.Nano())
	}
	return stamp.String()
}
