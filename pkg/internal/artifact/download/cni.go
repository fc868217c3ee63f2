package download

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// CNIPluginNames are those that the pod network needs.
func CNIPluginNames() []string { return []string{"bridge", "host-local", "portmap", "loopback"} }

// CNIPlugins installs those of the pod network's plugins that binDir lacks.
func (d Downloader) CNIPlugins(ctx context.Context, baseURL, version, arch, binDir string) error {
	missing := slices.DeleteFunc(CNIPluginNames(), func(name string) bool {
		_, err := os.Stat(filepath.Join(binDir, name))
		return err == nil
	})
	if len(missing) == 0 {
		return nil
	}
	source, err := join(baseURL, tag(version), fmt.Sprintf("cni-plugins-linux-%s-%s.tgz", arch, tag(version)))
	if err != nil {
		return err
	}
	sha, err := d.checksum(ctx, source)
	if err != nil {
		return err
	}
	return d.Read(ctx, source, sha, func(r io.Reader) error {
		if err := extract(r, missing, binDir); err != nil {
			return fmt.Errorf("unpack %s: %w", shown(source), err)
		}
		return nil
	})
}

// extract takes only the wanted names, so no path in the archive decides where anything goes.
func extract(r io.Reader, wanted []string, dir string) error {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); len(wanted) > 0; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("it lacks %s", strings.Join(wanted, ", "))
		} else if err != nil {
			return err
		}
		i := slices.Index(wanted, path.Clean(header.Name))
		if i < 0 || header.Typeflag != tar.TypeReg {
			continue
		}
		if header.Size > store.MaxSize {
			return fmt.Errorf("%s is larger than %d MiB", wanted[i], store.MaxSize>>20)
		}
		if err := fsutil.WriteFileFrom(filepath.Join(dir, wanted[i]), archive, 0o755); err != nil {
			return err
		}
		wanted = slices.Delete(wanted, i, i+1)
	}
	return nil
}
