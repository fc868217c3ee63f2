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

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// syncEvery keeps etcd's own syncs, on the same disk, from queueing behind a gigabyte.
const syncEvery = 32 << 20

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
func replace(path string, check func(dir string) error, fill func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := fsutil.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	fsutil.SweepTemp(dir)
	if err := check(dir); err != nil {
		return err
	}
	pending, err := fsutil.NewSecretPendingFile(dir)
	if err != nil {
		return err
	}
	defer pending.Discard()
	buffered := bufio.NewWriterSize(&syncingWriter{file: pending.File}, 256<<10)
	if err := fill(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return pending.Replace(path, 0o600)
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
