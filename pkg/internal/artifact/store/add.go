package store

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// Add writes the content of r to the store's first directory, and returns its SHA-256. If wantSHA is given and
// differs, nothing is stored.
func (s Store) Add(r io.Reader, wantSHA string) (sha string, err error) {
	if wantSHA != "" {
		if err := CheckDigest(wantSHA); err != nil {
			return "", err
		}
	}
	sha, err = writeCopy(s.dirs[0], r, wantSHA)
	// Hardened hosts mount /var noexec. There, only the copy in another directory can be run.
	if err == nil && unix.Access(binaryPath(s.dirs[0], sha), unix.X_OK) != nil {
		err = s.Replicate(sha)
	}
	return sha, err
}

// copyInto copies the binary at source into one of the store's directories.
func copyInto(dir, source, sha string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = writeCopy(dir, file, sha)
	return err
}

// writeCopy stores the content of r in one of the store's directories, and returns its SHA-256.
func writeCopy(dir string, r io.Reader, wantSHA string) (string, error) {
	if err := makeDir(dir, dir); err != nil {
		return "", err
	}
	pending, err := fsutil.NewPendingFile(dir)
	if err != nil {
		return "", err
	}
	defer pending.Discard()

	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(pending, hash), io.LimitReader(r, MaxSize+1))
	sha := hex.EncodeToString(hash.Sum(nil))
	switch {
	case err != nil:
		return "", fmt.Errorf("store the binary: %w", err)
	case size > MaxSize:
		return "", fmt.Errorf("the binary is larger than %d MiB", MaxSize>>20)
	case wantSHA != "" && sha != wantSHA:
		return "", fmt.Errorf("the binary has SHA-256 %s, not %s", sha, wantSHA)
	}

	path := binaryPath(dir, sha)
	if isIntactCopy(path, sha) && !hasHardLinks(path) {
		return sha, nil
	}
	if err := makeDir(dir, filepath.Dir(path)); err != nil {
		return "", err
	}
	return sha, pending.Replace(path, binaryMode)
}
