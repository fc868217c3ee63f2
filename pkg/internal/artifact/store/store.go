// Package store keeps kubelet binaries by their SHA-256, in every state mirror.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// MaxSize bounds one binary.
const MaxSize = fsutil.MaxProgramSize

const (
	// binaryName becomes the name of the process.
	binaryName = "kubelet"
	binaryMode = 0o755
	// abandonedAfter tells a killed writer's temporary file from a living one's.
	abandonedAfter = time.Hour
)

// Store holds each binary at <mirror>/store/<sha256>/kubelet.
type Store struct {
	mirrors statefile.Dir
}

// New returns the store within the given state mirrors.
func New(state statefile.Dir) Store { return Store{state.Sub("store")} }

// Path returns the first copy that is whole and can be run. It reads all of that copy.
// The error is fs.ErrNotExist only when no mirror has the binary.
func (s Store) Path(sha string) (string, error) {
	return s.first(sha, func(path string) error {
		// Unlike the mode, access(2) also knows of noexec mounts.
		if err := unix.Access(path, unix.X_OK); err != nil {
			return fmt.Errorf("%s cannot be run: %w", path, err)
		}
		return verify(path, sha)
	})
}

// Mirror makes every mirror hold a whole copy of its own. It writes nothing where they do.
func (s Store) Mirror(sha string) error {
	source, err := s.first(sha, func(path string) error { return verify(path, sha) })
	if err != nil {
		return err
	}
	var errs []error
	for _, mirror := range s.mirrors {
		path := binaryPath(mirror, sha)
		if path == source {
			errs = append(errs, makeExecutable(path))
		} else if sameFile(path, source) || !holds(path, sha) {
			errs = append(errs, copyInto(mirror, source, sha))
		}
	}
	return errors.Join(errs...)
}

// Prune removes every binary but those in keep or on hold, and what killed writers left.
func (s Store) Prune(keep []string) error {
	var errs []error
	for _, sha := range keep {
		if IsDigest(sha) && s.held(sha) {
			errs = append(errs, os.Remove(s.holdPath(sha)))
		}
	}
	for _, mirror := range s.mirrors {
		entries, err := os.ReadDir(mirror)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
		for _, entry := range entries {
			if !slices.Contains(keep, entry.Name()) && !s.held(entry.Name()) && !beingWritten(entry) {
				errs = append(errs, os.RemoveAll(filepath.Join(mirror, entry.Name())))
			}
		}
	}
	return errors.Join(errs...)
}

func (s Store) first(sha string, accept func(path string) error) (string, error) {
	if err := CheckDigest(sha); err != nil {
		return "", err
	}
	var damage []error
	for _, mirror := range s.mirrors {
		path := binaryPath(mirror, sha)
		err := accept(path)
		if err == nil {
			return path, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			damage = append(damage, err)
		}
	}
	if len(damage) > 0 {
		return "", errors.Join(damage...)
	}
	return "", fmt.Errorf("binary %.12s is not in this node's store: %w", sha, fs.ErrNotExist)
}

func binaryPath(mirror, sha string) string { return filepath.Join(mirror, sha, binaryName) }

func beingWritten(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && strings.HasPrefix(entry.Name(), ".") && time.Since(info.ModTime()) < abandonedAfter
}

// makeDir makes dir, in a mirror whose state directory stays root's alone.
func makeDir(mirror, dir string) error {
	if err := fsutil.MkdirAll(filepath.Dir(mirror), 0o700); err != nil {
		return err
	}
	return fsutil.MkdirAll(dir, 0o755)
}
