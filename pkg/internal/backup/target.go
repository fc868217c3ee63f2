package backup

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/atomicfile"
	"github.com/bootlet/bootlet/pkg/internal/disk"
	"github.com/bootlet/bootlet/pkg/internal/display"
	"github.com/bootlet/bootlet/pkg/internal/node"
)

const (
	pendingPrefix, pendingSuffix = ".bootlet-backup-", ".partial"
	// syncEvery keeps etcd's own syncs, on the same disk, from queueing behind a gigabyte.
	syncEvery = 32 << 20
	// etcdReserve is two of etcd's log segments. It stops when it cannot make the next.
	etcdReserve = 128 << 20
	// smallestBackup is less than the keys alone. A smaller age file is something else, such as a locked key.
	smallestBackup = 8 << 10
)

// checkReplaceable lets a backup take the place of an earlier one, or of an empty file.
func checkReplaceable(path string, encrypted bool) error {
	info, err := os.Lstat(path)
	switch {
	case strings.HasSuffix(path, "/"), err == nil && info.IsDir():
		return fmt.Errorf("%s is a directory\nname a file in it, such as %s", path, filepath.Join(path, "backup.tar"))
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is a link, a device or a pipe\nname a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	head, err := io.ReadAll(io.LimitReader(file, blockSize))
	switch sealed := begins(head, ageMagic) && info.Size() >= smallestBackup; {
	case err != nil:
		return err
	case len(head) == 0, beginsBackup(head), sealed && encrypted:
		return nil
	case sealed:
		return fmt.Errorf("%s is encrypted, and this backup would not be\npass --recipient, or name another file", path)
	}
	return fmt.Errorf("%s exists and is not a backup\nname another file, or remove it first", path)
}

// replace puts what fill writes, about size bytes, at path. It is not atomicfile's, since a kill must not
// leave keys behind for good: the pending file has a name that the next run knows, and a lock while its writer lives.
func replace(path string, size int64, fill func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := atomicfile.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	sweep(dir)
	if err := checkRoom(dir, size); err != nil {
		return err
	}
	file, err := createPending(dir)
	if err != nil {
		return err
	}
	defer func() {
		_ = os.Remove(file.Name())
		_ = file.Close()
	}()
	buffered := bufio.NewWriterSize(&syncingWriter{file: file}, 256<<10)
	if err := fill(buffered); err != nil {
		return err
	}
	if err := errors.Join(buffered.Flush(), file.Sync()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return atomicfile.SyncDir(dir)
}

func createPending(dir string) (*os.File, error) {
	for {
		file, err := os.CreateTemp(dir, pendingPrefix+"*"+pendingSuffix)
		if err != nil {
			return nil, err
		}
		_ = unix.Flock(int(file.Fd()), unix.LOCK_EX) // where there are no locks, nothing is swept either
		if _, err := os.Lstat(file.Name()); !errors.Is(err, fs.ErrNotExist) {
			return file, nil
		}
		// Another run swept it before it was locked.
		_ = file.Close()
	}
}

// sweep removes the pending files whose writers are dead. One that it cannot remove stops no backup.
func sweep(dir string) {
	found, _ := os.ReadDir(dir)
	for _, entry := range found {
		if !entry.Type().IsRegular() || !strings.HasPrefix(entry.Name(), pendingPrefix) || !strings.HasSuffix(entry.Name(), pendingSuffix) {
			continue
		}
		file, err := os.OpenFile(filepath.Join(dir, entry.Name()), os.O_RDWR|unix.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			_ = os.Remove(file.Name())
		}
		_ = file.Close()
	}
}

// checkRoom keeps a backup from filling the disk under etcd. Some file systems tell no size.
func checkRoom(dir string, size int64) error {
	volume, err := disk.VolumeOf(dir)
	if err != nil || volume.Size == 0 {
		return nil
	}
	if etcd, err := disk.VolumeOf(node.EtcdDataDir); err == nil && disk.Exists(node.EtcdDataDir) && etcd.Device == volume.Device {
		size += etcdReserve
	}
	if free := int64(volume.Free); free < size {
		return fmt.Errorf("%s has %s free, and %s are needed\nmake room, or save to another disk", dir, display.Size(free), display.Size(size))
	}
	return nil
}

type syncingWriter struct {
	file     *os.File
	unsynced int
}

func (w *syncingWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if w.unsynced += n; err == nil && w.unsynced >= syncEvery {
		w.unsynced, err = 0, w.file.Sync()
	}
	return n, err
}
