package bundle

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
)

// DigestOf is the SHA-256 of a file, as Bundle.Digest has it.
func DigestOf(ctx context.Context, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	sha, _, err := hashOf(ctx, file)
	return sha, err
}

func hashOf(ctx context.Context, r io.Reader) (sha string, size int64, err error) {
	sum := sha256.New()
	for err == nil {
		var n int64
		n, err = io.CopyN(sum, r, 16<<20)
		if size += n; ctx.Err() != nil {
			return "", 0, context.Cause(ctx)
		}
	}
	if !errors.Is(err, io.EOF) {
		return "", 0, err
	}
	return hex.EncodeToString(sum.Sum(nil)), size, nil
}

func (m member) in(archive io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(archive, m.offset, m.Size)
}

// checked ends with an error in place of io.EOF if r was not this member: a file can change after it was verified.
func (m member) checked(r io.Reader) io.Reader {
	return &checkedReader{r: r, sum: sha256.New(), want: m}
}

type checkedReader struct {
	r    io.Reader
	sum  hash.Hash
	size int64
	want member
}

func (c *checkedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.sum.Write(p[:n])
	if c.size += int64(n); errors.Is(err, io.EOF) && (c.size != c.want.Size || hex.EncodeToString(c.sum.Sum(nil)) != c.want.SHA256) {
		err = fmt.Errorf("%s does not match its size and checksum", c.want.Name)
	}
	return n, err
}
