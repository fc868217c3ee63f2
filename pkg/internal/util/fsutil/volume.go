package fsutil

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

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
