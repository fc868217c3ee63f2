package backup

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// syncEvery is how many bytes are written between fsyncs, so that etcd's own fsyncs on that disk do not wait behind a gigabyte.
const syncEvery = 32 << 20

// checkReplaceable returns an error unless path is free, an empty file or an earlier backup.
// Only an encrypted backup may replace an encrypted one.
func checkReplaceable(path string, encrypted bool) error {
	info, err := os.Lstat(path)
	switch {
	case strings.HasSuffix(path, "/"), err == nil && info.IsDir():
		return hint.Errorf("%s is a directory", path).Fix("name a file in it, such as %s", filepath.Join(path, "backup.tar"))
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return hint.Errorf("%s is a link, a device or a pipe", path).Fix("name a regular file")
	}
	head, err := headOfFile(path)
	switch sealed := isEncryptedBackup(head); {
	case err != nil:
		return err
	case len(head) == 0, isPlainBackup(head), sealed && encrypted:
		return nil
	case sealed:
		return hint.Errorf("%s is encrypted, and this backup would not be", path).Fix("pass --recipient, or name another file")
	case hasPrefix(head, ageMagic):
		return hint.Errorf("%s is encrypted, and nothing marks it as a backup", path).
			Fix("name another file; if it is a backup by an earlier bootlet, rename or remove it first")
	}
	return hint.Errorf("%s exists and is not a backup", path).Fix("name another file, or remove it first")
}

func headOfFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, blockSize))
}

// replaceFile atomically replaces path with what fill writes.
func replaceFile(path string, check func(dir string) error, fill func(io.Writer) error) error {
	return withPendingFile(filepath.Dir(path), check, fill, func(pending *fsutil.PendingFile) error { return pending.Replace(path, 0o600) })
}

// withPendingFile calls use with a temporary file in dir that fill has written. It first removes those of killed runs, and calls check.
func withPendingFile(dir string, check func(dir string) error, fill func(io.Writer) error, use func(*fsutil.PendingFile) error) error {
	if err := fsutil.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	fsutil.RemoveStaleTemp(dir)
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
	return use(pending)
}

// syncingWriter syncs its file after every syncEvery bytes.
type syncingWriter struct {
	file     *os.File
	unsynced int
}

func (w *syncingWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.unsynced += n
	if err == nil && w.unsynced >= syncEvery {
		w.unsynced = 0
		return n, w.file.Sync()
	}
	return n, err
}
