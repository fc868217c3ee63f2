package backup

import (
	"errors"
	"io"
)

// watchedReader and watchedWriter remember their own failures, so that a disk's fault is not blamed on the backup.
type watchedReader struct {
	io.Reader
	err   error
	ended bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		r.ended = true
	} else if err != nil {
		r.err = err
	}
	return n, err
}

type watchedWriter struct {
	io.Writer
	err error
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		w.err = err
	}
	return n, err
}
