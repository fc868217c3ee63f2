// Package store stores kubelet and bootlet binaries by their SHA-256, with a copy in each of the node's state directories.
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

// MaxSize is the size limit of one binary.
const MaxSize = fsutil.MaxProgramSize

const (
	// binaryName is the file name of every binary in the store. It becomes the name of the kubelet's process.
	binaryName = "kubelet"
	binaryMode = 0o755
	// abandonedAfter is the age at which Prune assumes that a temporary file's writer was killed.
	abandonedAfter = time.Hour
)

// Store holds each binary at <state directory>/store/<sha256>/kubelet.
type Store struct {
	dirs statefile.Dir
}

// New returns the store within the given state directories.
func New(state statefile.Dir) Store { return Store{state.Sub("store")} }

// Path returns the path of the first copy that matches its checksum and is executable. It reads all of that copy.
// The error is fs.ErrNotExist only when no directory has the binary.
func (s Store) Path(sha string) (string, error) {
	return s.findCopy(sha, func(path string) error {
		// Unlike the mode, access(2) also knows of noexec mounts.
		if err := unix.Access(path, unix.X_OK); err != nil {
			return fmt.Errorf("%s cannot be run: %w", path, err)
		}
		return verifyChecksum(path, sha)
	})
}

// Replicate gives each of the store's directories an intact copy of the binary that is not a link to another copy.
// It writes nothing where there is one already.
func (s Store) Replicate(sha string) error {
	source, err := s.findCopy(sha, func(path string) error { return verifyChecksum(path, sha) })
	if err != nil {
		return err
	}
	var errs []error
	for _, dir := range s.dirs {
		path := binaryPath(dir, sha)
		if path == source {
			errs = append(errs, makeExecutable(path))
		} else if sameFile(path, source) || !isIntactCopy(path, sha) {
			errs = append(errs, copyInto(dir, source, sha))
		}
	}
	return errors.Join(errs...)
}

// Prune removes every binary that is neither in keep nor on hold, and the temporary files of killed writers.
func (s Store) Prune(keep []string) error {
	var errs []error
	for _, sha := range keep {
		if IsDigest(sha) && s.isHeld(sha) {
			errs = append(errs, os.Remove(s.holdPath(sha)))
		}
	}
	for _, dir := range s.dirs {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
		for _, entry := range entries {
			if !slices.Contains(keep, entry.Name()) && !s.isHeld(entry.Name()) && !isBeingWritten(entry) {
				errs = append(errs, os.RemoveAll(filepath.Join(dir, entry.Name())))
			}
		}
	}
	return errors.Join(errs...)
}

// findCopy returns the path of the binary's first copy that passes accept.
func (s Store) findCopy(sha string, accept func(path string) error) (string, error) {
	if err := CheckDigest(sha); err != nil {
		return "", err
	}
	var damage []error
	for _, dir := range s.dirs {
		path := binaryPath(dir, sha)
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

func binaryPath(dir, sha string) string { return filepath.Join(dir, sha, binaryName) }

// isBeingWritten reports whether entry is a temporary file that was written to recently.
func isBeingWritten(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && strings.HasPrefix(entry.Name(), ".") && time.Since(info.ModTime()) < abandonedAfter
}

// makeDir creates dir at or below storeDir. If the state directory above is missing, it is created for root alone.
func makeDir(storeDir, dir string) error {
	if err := fsutil.MkdirAll(filepath.Dir(storeDir), 0o700); err != nil {
		return err
	}
	return fsutil.MkdirAll(dir, 0o755)
}

// holdDuration is long enough for a slow or paused rollout.
const holdDuration = 7 * 24 * time.Hour

// Hold protects a binary from Prune, because other nodes or a later rollout will need it.
// The hold ends after a week, or once Prune is told to keep that binary.
func (s Store) Hold(sha string) error {
	if err := CheckDigest(sha); err != nil {
		return err
	}
	if err := makeDir(s.dirs[0], filepath.Dir(s.holdPath(sha))); err != nil {
		return err
	}
	return fsutil.WriteFile(s.holdPath(sha), []byte(time.Now().UTC().Format(time.RFC3339)), 0o644)
}

func (s Store) isHeld(sha string) bool {
	info, err := os.Stat(s.holdPath(sha))
	return err == nil && time.Since(info.ModTime()).Abs() < holdDuration
}

func (s Store) holdPath(sha string) string { return filepath.Join(s.dirs[0], sha, "held") }
