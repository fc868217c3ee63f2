package bundle

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// contentSource passes a member's content to use.
type contentSource func(use func(io.Reader) error) error

func fromReader(r io.Reader) contentSource {
	return func(use func(io.Reader) error) error { return use(r) }
}

func fromFile(path string) contentSource {
	return func(use func(io.Reader) error) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		return use(file)
	}
}

// draft is a bundle whose catalog is known, and whose content is yet to be read.
type draft struct {
	catalog
	sources map[string]contentSource
}

// add adds a member, unless it is there. So a layer that images share is stored once.
func (d *draft) add(m member, from contentSource) {
	if d.sources[m.Name] == nil {
		d.Files = append(d.Files, m)
		d.sources[m.Name] = from
	}
}

// addProgram adds a program. It reads source once for the checksum, and again to write it.
func (d *draft) addProgram(ctx context.Context, name string, source contentSource) error {
	return source(func(content io.Reader) error {
		sha, size, err := hashOf(ctx, content)
		d.add(member{Name: name, Size: size, SHA256: sha}, source)
		return err
	})
}

// writeFile writes the bundle to path atomically. It tells a failure to read a member from a failure to write the file.
func (d *draft) writeFile(ctx context.Context, path string) error {
	if err := d.validate(); err != nil {
		return hint.Errorf("the bundle cannot be made: %w", err).Fix("leave out some of the extra images")
	}
	reader, writer := io.Pipe()
	supplied := make(chan error, 1)
	go func() {
		err := d.write(ctx, writer)
		supplied <- err
		_ = writer.CloseWithError(err)
	}()
	err := fsutil.WriteFileFrom(path, reader, 0o644)
	if err == nil || len(supplied) > 0 {
		return cmp.Or(<-supplied, err)
	}
	_ = reader.Close()
	<-supplied
	return hint.Wrap(err).Fix("check that %s can be written, and that its disk has room", path)
}

// write writes the bundle's archive to out, and verifies each member's content as it does.
func (d *draft) write(ctx context.Context, out io.Writer) error {
	text, err := json.MarshalIndent(d.catalog, "", " ")
	if err != nil {
		return err
	}
	members, sums, _ := layOut(d.catalog, text)
	d.sources[catalogName] = fromReader(bytes.NewReader(text))
	d.sources[sumsName] = fromReader(bytes.NewReader(sums))
	archive := tar.NewWriter(out)
	for _, m := range members {
		if err := d.sources[m.Name](func(content io.Reader) error { return m.writeTo(ctx, archive, content) }); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	return archive.Close()
}
