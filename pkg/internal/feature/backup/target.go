package backup

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

const (
	pendingPrefix, pendingSuffix = ".bootlet-backup-", ".partial"
	// syncEvery keeps etcd's own syncs, on the same disk, from queueing behind a gigabyte.
	syncEvery = 32 << 20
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
	switch sealed := beginsEncryptedBackup(head); {
	case err != nil:
		return err
	case len(head) == 0, beginsBackup(head), sealed && encrypted:
		return nil
	case sealed:
		return fmt.Errorf("%s is encrypted, and this backup would not be\npass --recipient, or name another file", path)
	case begins(head, ageMagic):
		return fmt.Errorf("%s is encrypted, and nothing marks it as a backup\n"+
			"name another file; if it is a backup by an earlier bootlet, rename or remove it first", path)
	}
	return fmt.Errorf("%s exists and is not a backup\nname another file, or remove it first", path)
}

// replace puts what fill writes at path, if check allows that once the files of killed runs are gone.
// A kill must not leave keys behind for good. So the pending file has no name while it is written, where the
// file system allows that. Otherwise it has a name that the next run knows, and a lock while its writer lives.
func replace(path string, check func(dir string) error, fill func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := fsutil.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	sweep(dir)
	if err := check(dir); err != nil {
		return err
	}
	file, err := linux.CreateUnnamed(dir)
	unnamed, pending := err == nil, filepath.Join(dir, pendingPrefix+rand.Text()+pendingSuffix)
	if !unnamed {
		if file, err = createPending(dir); err != nil {
			return err
		}
		pending = file.Name()
	}
	defer func() {
		_ = os.Remove(pending)
		_ = file.Close()
	}()
	buffered := bufio.NewWriterSize(&syncingWriter{file: file}, 256<<10)
	if err := fill(buffered); err != nil {
		return err
	}
	if err := errors.Join(buffered.Flush(), file.Sync()); err != nil {
		return err
	}
	if unnamed {
		lock(file)
		if err := linux.Link(file, pending); err != nil {
			return fmt.Errorf("link %s: %w", pending, err)
		}
	}
	if err := os.Rename(pending, path); err != nil {
		return err
	}
	return fsutil.SyncDir(dir)
}

func createPending(dir string) (*os.File, error) {
	for {
		file, err := os.CreateTemp(dir, pendingPrefix+"*"+pendingSuffix)
		if err != nil {
			return nil, err
		}
		lock(file)
		if _, err := os.Lstat(file.Name()); !errors.Is(err, fs.ErrNotExist) {
			return file, nil
		}
		// Another run swept it before it was locked.
		_ = file.Close()
	}
}

// lock keeps a sweep off the file. Where there are no locks, nothing is swept either.
func lock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_EX) }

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
