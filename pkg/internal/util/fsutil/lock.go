package fsutil

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// These are advisory locks on an open file or directory. Closing it frees the lock, and so does the death of the process.

// ErrLocked means that another open file holds the lock.
var ErrLocked = errors.New("it is locked")

// Lock opens a file or directory, and waits until it has locked it, or ctx ends.
func Lock(ctx context.Context, path string, poll time.Duration) (unlock func(), err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() }
	err = wait.Until(ctx, "the lock on "+path, poll, nil, func(context.Context) error {
		err := TryLock(file)
		if err != nil && !errors.Is(err, ErrLocked) {
			return wait.Permanent(err)
		}
		return err
	})
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// TryLock locks file, or returns ErrLocked at once.
func TryLock(file *os.File) error { return flock(file, unix.LOCK_EX|unix.LOCK_NB) }

// LockNew locks a file that this process has just created. It blocks only while another process inspects the file.
func LockNew(file *os.File) error { return flock(file, unix.LOCK_EX) }

// IsAbandoned reports whether the process that locked file has closed it, or has died.
// If so, file holds a shared lock until it is closed.
func IsAbandoned(file *os.File) bool { return flock(file, unix.LOCK_SH|unix.LOCK_NB) == nil }

// IsAt reports whether path still names the open file. The previous holder of its lock may have renamed or removed it.
func IsAt(file *os.File, path string) bool {
	open, openErr := file.Stat()
	named, namedErr := os.Lstat(path)
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

func flock(file *os.File, how int) error {
	err := unix.Flock(int(file.Fd()), how)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLocked
	} else if err != nil {
		return fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	return nil
}
