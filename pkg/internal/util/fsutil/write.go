// Package fsutil reads, writes and locks the host's files. Reads have a size limit. Writes are atomic and durable,
// so that a power cut leaves either the old content or the new.
package fsutil

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// WriteFile atomically replaces path with data, unless the file has that content and mode already.
// Missing directories are made with mode 0755.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	if info, err := os.Lstat(path); err == nil && info.Mode() == mode && info.Size() == int64(len(data)) {
		if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
			return nil
		}
	}
	dir := filepath.Dir(path)
	if err := MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// The temporary name starts with a dot, so a kubelet never reads it as a static pod.
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := pending.Write(data); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return SyncDir(dir)
}

// WriteFileFrom atomically replaces path with what it reads from r. An error from r leaves path as it was.
// It is for large files: if the process is killed, the next call in that directory removes the partial file.
func WriteFileFrom(path string, r io.Reader, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := MkdirAll(dir, 0o755); err != nil {
		return err
	}
	pending, err := NewPendingFile(dir)
	if err != nil {
		return err
	}
	defer pending.Discard()
	if _, err = io.Copy(pending, r); err == nil {
		err = pending.Replace(path, mode)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

// CopyFile is WriteFileFrom for the content of another file.
func CopyFile(from, to string, mode fs.FileMode) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	return errors.Join(WriteFileFrom(to, file, mode), file.Close())
}

// RemoveUnfinishedWrites removes the temporary files that a killed WriteFile of path has left, which may hold keys.
// The last element of path may be a pattern. The caller must keep other writers out.
func RemoveUnfinishedWrites(path string) (err error) {
	dir, name := filepath.Split(path)
	entries, _ := os.ReadDir(filepath.Clean(dir)) // a missing directory holds none
	for _, entry := range entries {
		// renameio puts a dot before the name, and a long random number after it.
		stem := strings.TrimRight(entry.Name(), "0123456789")
		if matches, _ := filepath.Match("."+strings.TrimRight(name, "0123456789"), stem); matches && len(entry.Name())-len(stem) >= 6 {
			err = errors.Join(err, Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Symlink atomically makes path a symbolic link to target.
func Symlink(target, path string) error {
	if old, err := os.Readlink(path); err == nil && old == target {
		return nil
	}
	if err := MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := renameio.Symlink(target, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// Remove deletes path, and syncs its directory. A missing file is no error.
func Remove(path string) error {
	if err := os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// MkdirAll makes dir with mode, whatever the umask, and its missing parents with 0755.
func MkdirAll(dir string, mode fs.FileMode) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := MkdirAll(parent, 0o755); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, mode); err != nil {
		if info, statErr := os.Stat(dir); statErr == nil && info.IsDir() {
			return nil
		}
		return err
	}
	if err := os.Chmod(dir, mode); err != nil {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes the entries of dir durable.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// SyncFilesystem makes durable what other programs have written to the disk that holds path.
func SyncFilesystem(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(linux.SyncFilesystem(int(dir.Fd())), dir.Close())
}

// CheckReplaceable returns an error unless a command may overwrite a path that the user has named. It may if the path
// does not exist, is an empty file, or is the command's earlier output, which isOwn recognizes by its content.
// what names that output, as in "a bundle".
func CheckReplaceable(path, what string, isOwn func(io.Reader) bool) error {
	const advice = "name another file, or remove it first"
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil // it does not exist, or the write will report the error
	case !info.Mode().IsRegular():
		return hint.Errorf("%s exists and is not a regular file", path).Fix(advice)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return hint.Errorf("%s exists and cannot be read: %w", path, err).Fix(advice)
	}
	defer func() { _ = file.Close() }()
	if !isOwn(file) {
		return hint.Errorf("%s exists and is not %s", path, what).Fix(advice)
	}
	return nil
}
