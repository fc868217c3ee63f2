package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	blockSize = 512
	// maxPadding leaves room for tools that fill a tar up to their own record size.
	maxPadding = 1 << 20
	tryAnother = "copy it again, or use another backup"
)

// openError says that a file cannot be opened for another reason than damage. Its text is printed after the file's name.
type openError struct{ error }

func cannotOpen(cause, fix string) error { return openError{hint.Errorf("%s", cause).Fix("%s", fix)} }

// Read verifies the whole backup at path, and copies etcd's snapshot, with etcd's own checksum, to snapshot.
// After an error, the caller must discard what was written to snapshot.
func Read(ctx context.Context, path string, keys Keys, snapshot io.Writer) (Contents, error) {
	// Opening a named pipe waits for a writer.
	file, err := wait.Call(ctx, func() (*os.File, error) { return os.Open(path) })
	if err != nil && ctx.Err() != nil {
		return Contents{}, fmt.Errorf("stopped reading %s: %w", path, context.Cause(ctx))
	} else if err != nil {
		return Contents{}, fmt.Errorf("cannot read the backup: %w", err)
	}
	defer func() { _ = file.Close() }()
	// This also ends a read that waits on a pipe.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return Contents{}, hint.Errorf("%s is a directory", path).Fix("name one backup in it")
	}
	contents, err := read(path, file, keys, snapshot)
	if ctx.Err() != nil {
		return Contents{}, fmt.Errorf("stopped reading %s: %w", path, context.Cause(ctx))
	}
	return contents, err
}

// read decrypts and reads a backup from file. Its error says whether the disk failed, or the backup is truncated or altered.
func read(name string, file io.Reader, keys Keys, snapshot io.Writer) (Contents, error) {
	in, out := &trackingReader{Reader: file}, &trackingWriter{Writer: snapshot}
	plain, encrypted, err := keys.decrypt(bufio.NewReader(in))
	var contents Contents
	if err == nil {
		contents, err = readArchive(plain, out)
	}
	reason, isOpenError := errors.AsType[openError](err)
	switch {
	case err == nil:
		contents.Encrypted = encrypted
		return contents, nil
	case in.err != nil:
		return Contents{}, fmt.Errorf("cannot read the backup: %w", in.err)
	case out.err != nil:
		return Contents{}, fmt.Errorf("cannot copy the snapshot out of %s: %w", name, out.err)
	case isOpenError:
		return Contents{}, fmt.Errorf("%s %w", name, reason.error)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return Contents{}, hint.Errorf("%s is truncated: it ends before the backup does", name).Fix(tryAnother)
	case encrypted && in.ended:
		// To age, a last chunk that is cut short and one that is changed look the same.
		return Contents{}, hint.Errorf("%s is truncated or altered: %w", name, err).Fix(tryAnother)
	}
	return Contents{}, hint.Errorf("%s is damaged or altered: %w", name, err).Fix(tryAnother)
}

// readArchive reads and verifies the tar archive of a backup, and copies etcd's snapshot to snapshot.
func readArchive(in *bufio.Reader, snapshot io.Writer) (Contents, error) {
	head, err := in.Peek(blockSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return Contents{}, err
	}
	if !isPlainBackup(head) {
		return Contents{}, cannotOpen("is not a backup", "name a file that 'bootlet backup save' wrote")
	}
	var checker entryChecker
	var sums strings.Builder
	var snapshotSize int64
	all := entries{}
	for {
		// One tar.Reader would skip the padding between entries, which no checksum covers. With one for each entry, it can be checked.
		entry := tar.NewReader(in)
		header, err := entry.Next()
		if err != nil {
			return Contents{}, err
		}
		name := header.Name
		if header.Typeflag != tar.TypeReg || len(header.PAXRecords) > 0 {
			return Contents{}, fmt.Errorf("entry %.300q is a link or something else than a plain file", name)
		}
		if err := checker.check(name, header.Size); err != nil {
			return Contents{}, err
		}
		var sum string
		if name == snapshotEntry {
			snapshotSize = header.Size
			sum, err = copySnapshot(snapshot, entry, header.Size)
		} else {
			all[name] = make([]byte, header.Size)
			_, err = io.ReadFull(entry, all[name])
			sum = sumOf(all[name])
		}
		if err == nil {
			err = readPadding(in, -header.Size&(blockSize-1))
		}
		if err == nil && len(checker.seen) == 1 {
			err = all.checkFormat()
		}
		if err != nil {
			return Contents{}, err
		}
		if name == sumsEntry {
			break
		}
		sums.WriteString(sumLine(sum, name))
	}
	if err := readEnd(in); err != nil {
		return Contents{}, err
	}
	if err := compareSums(string(all[sumsEntry]), sums.String()); err != nil {
		return Contents{}, err
	}
	contents, err := all.decode()
	if err == nil && (snapshotSize == 0 || snapshotSize != contents.SnapshotSize) {
		err = fmt.Errorf("entry %q is missing, or not of the size that the manifest gives", snapshotEntry)
	}
	contents.Digest = sumOf(all[sumsEntry])
	return contents, err
}

// checkFormat refuses a backup whose format this bootlet cannot read. It decodes only the one field that every format has.
func (all entries) checkFormat() error {
	var manifest struct{ Format int }
	switch err := all.parse(manifestEntry, &manifest); {
	case err != nil:
		return err
	case manifest.Format > Format:
		return cannotOpen(fmt.Sprintf("is too new: it has format %d, and this bootlet reads up to format %d", manifest.Format, Format),
			"use the bootlet that made it, or a later one")
	case manifest.Format < 1:
		return fmt.Errorf("entry %q names no format", manifestEntry)
	}
	return nil
}

// compareSums compares the checksums that a backup lists with the computed ones, and names the first entry that differs.
func compareSums(listed, found string) error {
	if listed == found {
		return nil
	}
	lines := slices.Collect(strings.Lines(listed))
	for line := range strings.Lines(found) {
		if !slices.Contains(lines, line) {
			_, name, _ := strings.Cut(line, "  ")
			return fmt.Errorf("entry %q does not match its checksum", strings.TrimSuffix(name, "\n"))
		}
	}
	return fmt.Errorf("the entries are not those that %s lists", sumsEntry)
}

// readPadding reads count bytes, and fails unless all are zero.
func readPadding(in io.Reader, count int64) error {
	padding := make([]byte, count)
	if _, err := io.ReadFull(in, padding); err != nil {
		return err
	}
	if !isZero(padding) {
		return errors.New("there is data outside its entries")
	}
	return nil
}

// readEnd checks that only zeros follow the last entry. It reads to the end of the file, because age detects truncation only there.
func readEnd(in io.Reader) error {
	if err := readPadding(in, 2*blockSize); err != nil {
		return err
	}
	rest, err := io.ReadAll(io.LimitReader(in, maxPadding+1))
	if err == nil && (len(rest) > maxPadding || !isZero(rest)) {
		return errors.New("there is data after its end")
	}
	return err
}

func isZero(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

// trackingReader and trackingWriter remember their own errors, so that a disk failure is not reported as a damaged backup.
type trackingReader struct {
	io.Reader
	err   error
	ended bool
}

func (r *trackingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		r.ended = true
	} else if err != nil {
		r.err = err
	}
	return n, err
}

type trackingWriter struct {
	io.Writer
	err error
}

func (w *trackingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		w.err = err
	}
	return n, err
}
