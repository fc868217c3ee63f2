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

// IsDigest reports whether text is a SHA-256 in lower-case hex.
func IsDigest(text string) bool {
	return len(text) == 2*sha256.Size && strings.Trim(text, "0123456789abcdef") == ""
}

// CheckDigest returns an error unless text is a SHA-256 in lower-case hex.
func CheckDigest(text string) error {
	if !IsDigest(text) {
		return fmt.Errorf("%.80q is not a SHA-256: it takes 64 lower-case hex digits", text)
	}
	return nil
}

func verifyChecksum(path, sha string) error {
	got, err := fsutil.SHA256(path)
	if err == nil && got != sha {
		return fmt.Errorf("%s is damaged: it does not match its checksum", path)
	}
	return err
}

// isIntactCopy reports whether path is a regular file with a binary's mode and that checksum.
func isIntactCopy(path, sha string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode() == binaryMode && verifyChecksum(path, sha) == nil
}

// hasHardLinks reports whether the file has another name, through which it could be damaged.
func hasHardLinks(path string) bool {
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

// Stamp returns a string that changes whenever a copy of the binary is created, removed, written to or changes
// mode. It reads no content, so callers can tell cheaply when to call Path again.
func (s Store) Stamp(sha string) string {
	var stamp strings.Builder
	for _, dir := range s.dirs {
		var stat unix.Stat_t
		_ = unix.Stat(binaryPath(dir, sha), &stat) // a missing copy is all zeros
		fmt.Fprintf(&stamp, "%d/%d/%o/%d/%d;", stat.Ino, stat.Size, stat.Mode, stat.Mtim.Nano(), stat.Ctim.Nano())
	}
	return stamp.String()
}
