package fsutil

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// Volume describes a filesystem. Free and Size are in bytes, and some filesystems report a Size of 0.
type Volume struct {
	Device                     uint64
	Free, Size                 uint64
	ReadOnly, NoExec, NoInodes bool
}

// VolumeOf describes the filesystem that holds path or, if that does not exist, its nearest existing parent.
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
		ReadOnly: stat.Flags&linux.MountReadOnly != 0, NoExec: stat.Flags&linux.MountNoExec != 0,
	}, err
}
