package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// Add puts what r holds into the first mirror and returns its SHA-256.
// If wantSHA is given and differs, nothing is stored.
func (s Store) Add(r io.Reader, wantSHA string) (sha string, err error) {
	if wantSHA != "" {
		if err := checkDigest(wantSHA); err != nil {
			return "", err
		}
	}
	sha, err = add(s.mirrors[0], r, wantSHA)
	// Hardened hosts mount /var noexec. There only another mirror's copy can be run.
	if err == nil && unix.Access(binaryPath(s.mirrors[0], sha), unix.X_OK) != nil {
		err = s.Mirror(sha)
	}
	return sha, err
}

func copyInto(mirror, source, sha string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = add(mirror, file, sha)
	return err
}

// add does its own temp, sync and rename, since the name is known only after the last byte.
func add(mirror string, r io.Reader, wantSHA string) (string, error) {
	if err := makeDir(mirror, mirror); err != nil {
		return "", err
	}
	temp, err := os.CreateTemp(mirror, ".incoming-")
	if err != nil {
		return "", err
	}
	defer func() { _, _ = temp.Close(), os.Remove(temp.Name()) }()

	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(temp, hash), io.LimitReader(r, MaxSize+1))
	sha := hex.EncodeToString(hash.Sum(nil))
	switch {
	case err != nil:
		return "", fmt.Errorf("store the kubelet: %w", err)
	case size > MaxSize:
		return "", fmt.Errorf("the kubelet is larger than %d MiB", MaxSize>>20)
	case wantSHA != "" && sha != wantSHA:
		return "", fmt.Errorf("the kubelet has SHA-256 %s, not %s", sha, wantSHA)
	}

	path := binaryPath(mirror, sha)
	if holds(path, sha) && !shared(path) {
		return sha, nil
	}
	if err := errors.Join(temp.Chmod(binaryMode), temp.Sync(), temp.Close()); err != nil {
		return "", err
	}
	if err := makeDir(mirror, filepath.Dir(path)); err != nil {
		return "", err
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return "", err
	}
	return sha, fsutil.SyncDir(filepath.Dir(path))
}
