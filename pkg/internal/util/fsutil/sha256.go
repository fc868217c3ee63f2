package fsutil

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
)

// MaxProgramSize bounds a binary that bootlet hashes, stores or downloads.
const MaxProgramSize = 512 << 20

// SHA256 gives the SHA-256 of a program of at most MaxProgramSize, in hex.
func SHA256(path string) (string, error) {
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > MaxProgramSize {
		return "", fmt.Errorf("%s is not a regular file of at most %d MiB", path, MaxProgramSize>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, io.LimitReader(file, MaxProgramSize))
	return hex.EncodeToString(hash.Sum(nil)), errors.Join(err, file.Close())
}
