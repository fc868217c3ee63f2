package download

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	partialSuffix = ".partial"
	// resumeWithin is how long the partial file of a killed or failed download is kept.
	resumeWithin = 24 * time.Hour
)

// downloadThen downloads source into a locked partial file, and calls finish once that is complete and verified.
// finish must rename or remove the file.
func (d Downloader) downloadThen(ctx context.Context, source *url.URL, sha string, finish func(*os.File) error) error {
	if err := store.CheckDigest(sha); err != nil {
		return err
	}
	if err := fsutil.MkdirAll(d.Dir, 0o700); err != nil {
		return err
	}
	d.removeAbandoned(sha)
	file, err := openLocked(ctx, filepath.Join(d.Dir, sha+partialSuffix))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	var furthest int64
	err = d.retry(ctx, source, func() (progressed bool, _ error) {
		err := d.completeAndVerify(ctx, source, sha, file)
		if info, statErr := file.Stat(); statErr == nil && info.Size() > furthest {
			furthest = info.Size()
			return true, err
		}
		return false, err
	})
	if err != nil {
		return err
	}
	return finish(file)
}

// removeAbandoned removes the partial files of other downloads that have not been resumed in time.
func (d Downloader) removeAbandoned(wanted string) {
	entries, _ := os.ReadDir(d.Dir) // the download itself reports a directory that cannot be used
	for _, entry := range entries {
		sha, isPartial := strings.CutSuffix(entry.Name(), partialSuffix)
		if info, err := entry.Info(); err == nil && isPartial && sha != wanted && time.Since(info.ModTime()) > resumeWithin {
			fsutil.RemoveUnlocked(filepath.Join(d.Dir, entry.Name()))
		}
	}
}

// completeAndVerify downloads what file lacks, and empties the file if it then does not match sha. If the download
// was resumed, the earlier part may be at fault, so it starts again from the beginning.
func (d Downloader) completeAndVerify(ctx context.Context, source *url.URL, sha string, file *os.File) error {
	resumed, err := d.fetchRest(ctx, source, file)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, d.maxSize())); err != nil {
		return wait.Permanent(err)
	}
	got := hex.EncodeToString(hash.Sum(nil))
	if got == sha {
		return nil
	}
	if err := file.Truncate(0); err != nil {
		return wait.Permanent(err)
	}
	if resumed {
		return d.completeAndVerify(ctx, source, sha, file)
	}
	return wait.Permanent(hint.Errorf("it has SHA-256 %s, not %s", got, sha).Fix("check that the release URL serves the file unchanged"))
}

// fetchRest appends the rest of source to file. resumed reports whether earlier content was kept.
func (d Downloader) fetchRest(ctx context.Context, source *url.URL, file *os.File) (resumed bool, err error) {
	offset, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return false, wait.Permanent(err)
	}
	response, err := d.get(ctx, source, offset)
	if err != nil {
		return false, err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusRequestedRangeNotSatisfiable:
		return true, nil
	case http.StatusOK:
		offset = 0
		if err := file.Truncate(0); err != nil {
			return false, wait.Permanent(err)
		}
	}
	sink := &progressWriter{file: file, done: offset, limit: d.maxSize(), report: d.Progress}
	if response.ContentLength >= 0 {
		sink.total = offset + response.ContentLength
	}
	_, err = io.Copy(sink, response.Body)
	return offset > 0, err
}

// progressWriter writes to a partial file, within the size limit, and reports progress.
type progressWriter struct {
	file               *os.File
	done, total, limit int64
	report             func(done, total int64)
}

func (w *progressWriter) Write(p []byte) (int, error) {
	if max(w.total, w.done+int64(len(p))) > w.limit {
		return 0, wait.Permanent(errors.Join(fmt.Errorf("it is larger than %d MiB", w.limit>>20), w.file.Truncate(0)))
	}
	n, err := w.file.Write(p)
	if err != nil {
		return n, wait.Permanent(err)
	}
	w.done += int64(n)
	if w.report != nil {
		w.report(w.done, w.total)
	}
	return n, nil
}

// openLocked opens or creates the file at path, and waits until it has the file's lock.
func openLocked(ctx context.Context, path string) (file *os.File, err error) {
	err = wait.Until(ctx, "another download of "+path, 100*time.Millisecond, nil, func(context.Context) (err error) {
		if file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return wait.Permanent(err)
		}
		err = fsutil.TryLock(file)
		// The previous holder of the lock may have finished, and renamed or removed the file.
		if err == nil && fsutil.IsAt(file, path) {
			return nil
		}
		_ = file.Close()
		if err != nil && !errors.Is(err, fsutil.ErrLocked) {
			return wait.Permanent(err)
		}
		return fsutil.ErrLocked
	})
	return file, err
}
