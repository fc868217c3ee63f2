// Package succession replaces a node's bootlet with another, once that has passed a trial.
package succession

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/bootlet/bootlet/pkg/internal/node"
)

// Try returns nil once binary is the node's bootlet and everything runs on it, or the reason why
// it failed, with the node back on the previous one. Each attempt is made once.
func Try(ctx context.Context, binary, attempt string) error { return errors.ErrUnsupported }

// Installed is the SHA-256 of the node's bootlet, in hex.
func Installed() (string, error) {
	file, err := os.Open(node.Binary)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
