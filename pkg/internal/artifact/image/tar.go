package image

import (
	"archive/tar"
	"bytes"
	"io"
	"time"
)

const tarBlock = 512

func epoch() time.Time { return time.Unix(0, 0).UTC() }

type entry struct {
	header tar.Header
	open   func() io.Reader
}

func directory(name string) entry {
	return entry{tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}, func() io.Reader { return zeros(0) }}
}

// tarOf gives readers of an archive in which root owns everything, since the epoch.
// They stream from the entries, so a layer is never held in memory or written out.
func tarOf(entries []entry) (open func() io.Reader, err error) {
	headers := make([]bytes.Buffer, len(entries))
	for i, e := range entries {
		e.header.Format, e.header.ModTime = tar.FormatUSTAR, epoch()
		if err := tar.NewWriter(&headers[i]).WriteHeader(&e.header); err != nil {
			return nil, err
		}
	}
	return func() io.Reader {
		var parts []io.Reader
		for i, e := range entries {
			padding := (tarBlock - e.header.Size%tarBlock) % tarBlock
			parts = append(parts, bytes.NewReader(headers[i].Bytes()), e.open(), zeros(padding))
		}
		return io.MultiReader(append(parts, zeros(2*tarBlock))...)
	}, nil
}

func zeros(n int64) io.Reader { return bytes.NewReader(make([]byte, n)) }
