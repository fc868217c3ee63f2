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

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// DigestOf returns the SHA-256 of a file, in the form of Bundle.Digest.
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
	digest, size, err := v1.SHA256(contextReader{ctx, r})
	return digest.Hex, size, err
}

// contextReader fails once its context has ended, so that reading a large file can be interrupted.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

var errChecksum = errors.New("does not match its size and checksum")

// section returns a reader of the member's content within archive.
func (m member) section(archive io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(archive, m.offset, m.Size)
}

// verifying returns a reader of r that fails at the end unless it has read this member's size and checksum. A
// file can change after it was verified.
func (m member) verifying(r io.Reader) io.Reader {
	return &verifyingReader{r: r, sum: sha256.New(), want: m}
}

type verifyingReader struct {
	r    io.Reader
	sum  hash.Hash
	size int64
	want member
}

func (c *verifyingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.sum.Write(p[:n])
	c.size += int64(n)
	if errors.Is(err, io.EOF) && (c.size != c.want.Size || hex.EncodeToString(c.sum.Sum(nil)) != c.want.SHA256) {
		err = fmt.Errorf("%s %w", c.want.Name, errChecksum)
	}
	return n, err
}
