package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// damagedf returns the error for a bundle that is incomplete or altered.
func damagedf(format string, args ...any) error {
	return hint.Errorf(format, args...).Fix("copy it again, or make another with 'bootlet bundle create'")
}

// Open verifies every byte of a bundle, checks that its images are complete, and describes it. It accepts any architecture.
func Open(ctx context.Context, path string) (*Bundle, error) {
	// Opening a pipe would block, and what it gives could not be read again after the check.
	if info, err := os.Stat(path); err != nil {
		return nil, hint.Wrap(err).Fix("name a file that 'bootlet bundle create' has written")
	} else if !info.Mode().IsRegular() {
		return nil, hint.Errorf("bundle %s is not a regular file", path).Fix("name a file that 'bootlet bundle create' has written")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	b, err := verifyArchive(ctx, io.NewSectionReader(file, 0, info.Size()))
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, fmt.Errorf("bundle %s %w", path, err)
	}
	b.Path, err = filepath.Abs(path)
	return b, err
}

// verifyArchive does the checks of Open. Its errors complete a sentence that starts with the bundle's name.
func verifyArchive(ctx context.Context, archive *io.SectionReader) (*Bundle, error) {
	c, text, err := readCatalog(archive)
	if err != nil {
		return nil, err
	}
	members, _, size := layOut(c, text)
	if archive.Size() < size {
		return nil, damagedf("is truncated: it has %d of %d bytes", archive.Size(), size)
	} else if archive.Size() > size {
		return nil, damagedf("has been altered: it has %d bytes, not %d", archive.Size(), size)
	}
	var digest string
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() (err error) {
		if digest, _, err = hashOf(ctx, io.NewSectionReader(archive, 0, size)); err != nil {
			return fmt.Errorf("cannot be read: %w", err)
		}
		return nil
	})
	tasks.Go(func() error { return checkMembers(ctx, archive, members) })
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	if _, err := versions.ForVersion(c.KubernetesVersion); err != nil {
		return nil, fmt.Errorf("is for a Kubernetes that this bootlet cannot run\n%w", err)
	}
	b, err := newBundle(archive, c, members)
	if err != nil {
		return nil, damagedf("is malformed: %w", err)
	}
	b.Digest, b.Size = digest, size
	return b, nil
}

// readCatalog parses and validates bundle.json, the archive's first member. It also returns that file's text.
func readCatalog(archive *io.SectionReader) (c catalog, text []byte, err error) {
	notABundle := hint.Errorf("is not a bootlet bundle").
		Fix("name a file that 'bootlet bundle create' has written, and decompress it if it has since been compressed")
	start := make([]byte, blockSize)
	n, err := archive.ReadAt(start, 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return c, nil, fmt.Errorf("cannot be read: %w", err)
	case n == 0:
		return c, nil, damagedf("is empty")
	case !bytes.HasPrefix(start, []byte(catalogName+"\x00")):
		return c, nil, notABundle
	case n < blockSize:
		return c, nil, damagedf("is truncated, within its first header")
	}
	header, err := tar.NewReader(bytes.NewReader(start)).Next()
	if err != nil {
		return c, nil, damagedf("has been altered, in its first header")
	} else if header.Size < 0 || header.Size > maxCatalogSize {
		return c, nil, damagedf("is malformed: its %s is larger than the limit of %d MiB", catalogName, maxCatalogSize>>20)
	}
	text = make([]byte, header.Size)
	if n, _ := archive.ReadAt(text, blockSize); n < len(text) {
		return c, nil, damagedf("is truncated, within its %s", catalogName)
	}
	// A later format may give the other fields other types.
	err = json.Unmarshal(text, &c)
	switch {
	case c.Kind == kind && c.Format > formatVersion:
		return c, nil, hint.Errorf("is too new: it has format %d, and this bootlet reads formats up to %d", c.Format, formatVersion).
			Fix("use the bootlet that made it; if it is inside, 'tar -xf FILE bootlet' takes it out")
	case err != nil && bytes.Contains(text, []byte(kind)):
		return c, nil, damagedf("has been altered: its %s cannot be read", catalogName)
	case c.Kind != kind || c.Format < 1:
		return c, nil, notABundle
	}
	if err := c.validate(); err != nil {
		return c, nil, damagedf("is malformed: %w", err)
	}
	return c, text, nil
}

// checkMembers verifies each member's checksum, and every header and all padding:
// it encodes the members again with archive/tar, and compares the result with the file.
func checkMembers(ctx context.Context, archive *io.SectionReader, members []member) error {
	encoded := tar.NewWriter(comparingWriter{io.NewSectionReader(archive, 0, archive.Size())})
	for _, m := range members {
		switch err := m.writeTo(ctx, encoded, m.section(archive)); {
		case errors.Is(err, errChecksum) && m.Name == sumsName:
			return damagedf("has been altered: its %s and %s disagree", catalogName, sumsName)
		case errors.Is(err, errChecksum):
			return damagedf("has been altered: %s does not match its checksum", m.Name)
		case errors.Is(err, errDiffers):
			return damagedf("has been altered, around %s", m.Name)
		case err != nil:
			return fmt.Errorf("cannot be read: %w", err)
		}
	}
	if encoded.Close() != nil {
		return damagedf("has been altered, at its end")
	}
	return nil
}

var errDiffers = errors.New("the bytes differ")

// comparingWriter returns errDiffers for a write that is not the next bytes of want.
type comparingWriter struct{ want io.Reader }

func (c comparingWriter) Write(p []byte) (int, error) {
	want := make([]byte, len(p))
	n, err := io.ReadFull(c.want, want)
	if err == nil && !bytes.Equal(p, want) {
		return 0, errDiffers
	}
	return n, err
}
