// Package fsutil answers questions about the host's filesystems.
package fsutil

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Exists counts a link that leads nowhere too.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Reachable is Exists for a file that is to be opened: it follows links.
func Reachable(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Volume is one filesystem. Some tell no Size.
type Volume struct {
	Device                     uint64
	Free, Size                 uint64
	ReadOnly, NoExec, NoInodes bool
}

// VolumeOf finds the one on which path is, or would be made.
func VolumeOf(path string) (Volume, error) {
	var file unix.Stat_t
	var stat unix.Statfs_t
	err := unix.Stat(path, &file)
	if err == nil {
		err = unix.Statfs(path, &stat)
	} else if errors.Is(err, unix.ENOENT) && filepath.Dir(path) != path {
		return VolumeOf(filepath.Dir(path))
	}
	block := uint64(stat.Bsize)
	return Volume{
		Device: uint64(file.Dev), //nolint:unconvert // it is narrower on macOS
		Free:   stat.Bavail * block, Size: stat.Blocks * block, NoInodes: stat.Files > 0 && stat.Ffree == 0,
		ReadOnly: stat.Flags&linux.ReadOnly != 0, NoExec: stat.Flags&linux.NoExec != 0,
	}, err
}

// ReadFile refuses all but a regular file of at most limit bytes. Errors name the path.
func ReadFile(path string, limit int64) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory: name a file", path)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file: save its content to a file and use that", path)
	}
	raw, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(raw)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %s: check that it is the right file", path, ui.Size(limit))
	}
	return raw, nil
}
