package fsutil

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
)

// tempPattern starts with a dot, so a kubelet never reads such a file as a static pod.
const tempPattern = ".bootlet-*.partial"

// CreateTemp makes a locked temporary file in dir with mode 0600, after it has removed the stale ones there.
// The lock marks the file as in use, so close it only after it has been renamed or removed.
func CreateTemp(dir string) (*os.File, error) {
	return createLocked(dir, func() (*os.File, error) { return os.CreateTemp(dir, tempPattern) })
}

// MkdirTemp makes a locked temporary directory in $TMPDIR with mode 0700, after it has removed the stale ones there.
func MkdirTemp() (path string, remove func(), err error) {
	dir, err := createLocked(os.TempDir(), func() (*os.File, error) {
		for {
			path, err := os.MkdirTemp("", tempPattern)
			if err != nil {
				return nil, err
			}
			if dir, err := os.Open(path); !errors.Is(err, fs.ErrNotExist) {
				return dir, err
			}
		}
	})
	if err != nil {
		return "", nil, err
	}
	return dir.Name(), func() { _, _ = os.RemoveAll(dir.Name()), dir.Close() }, nil
}

// createLocked calls create and locks the result. It starts again if another process removes the file before it is locked.
func createLocked(dir string, create func() (*os.File, error)) (*os.File, error) {
	RemoveStaleTemp(dir)
	for {
		file, err := create()
		if err != nil {
			return nil, err
		}
		_ = LockNew(file) // where there are no locks, no file is removed as stale either
		if _, err := os.Lstat(file.Name()); !errors.Is(err, fs.ErrNotExist) {
			return file, nil
		}
		_ = file.Close()
	}
}

// RemoveStaleTemp removes the temporary files and directories that killed processes have left in dir, and ignores errors.
// They are the unlocked ones: the kernel frees the locks of a process that dies.
func RemoveStaleTemp(dir string) {
	temporary := regexp.MustCompile(`^\.bootlet-(\d+|backup-\w+)\.partial$`)
	entries, _ := os.ReadDir(dir) // a missing directory holds none
	for _, entry := range entries {
		if temporary.MatchString(entry.Name()) {
			RemoveUnlocked(filepath.Join(dir, entry.Name()))
		}
	}
}

// RemoveUnlocked removes a file or directory of this user, unless a process holds a lock on it. It follows no link.
func RemoveUnlocked(path string) {
	const flags = syscall.O_NOFOLLOW | syscall.O_NONBLOCK
	// NFS locks only what is open for writing.
	file, err := os.OpenFile(path, os.O_RDWR|flags, 0)
	if errors.Is(err, syscall.EISDIR) {
		file, err = os.OpenFile(path, os.O_RDONLY|flags, 0)
	}
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() && TryLock(file) == nil && IsAt(file, path) {
		_ = os.RemoveAll(path)
	}
}
