package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
)

// IsDigest reports whether text is a SHA-256 as the store spells it.
func IsDigest(text string) bool {
	return len(text) == 2*sha256.Size && strings.Trim(text, "0123456789abcdef") == ""
}

func checkDigest(sha string) error {
	if !IsDigest(sha) {
		return fmt.Errorf("%.80q is not a SHA-256: it takes 64 lower-case hex digits", sha)
	}
	return nil
}

// Hash gives the SHA-256 of a program of at most MaxSize, in hex.
func Hash(path string) (string, error) {
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > MaxSize {
		return "", fmt.Errorf("%s is not a regular file of at most %d MiB", path, MaxSize>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, io.LimitReader(file, MaxSize))
	return hex.EncodeToString(hash.Sum(nil)), errors.Join(err, file.Close())
}

func verify(path, sha string) error {
	got, err := Hash(path)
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
