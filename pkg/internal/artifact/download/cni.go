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

// CNIPluginNames returns the CNI plugins that the pod network needs.
func CNIPluginNames() []string { return []string{"bridge", "host-local", "portmap", "loopback"} }

// CNIPlugins downloads the CNI plugins' release, and installs the needed plugins that binDir lacks.
func (d Downloader) CNIPlugins(ctx context.Context, baseURL, version, arch, binDir string) error {
	missing := slices.DeleteFunc(CNIPluginNames(), func(name string) bool {
		_, err := os.Stat(filepath.Join(binDir, name))
		return err == nil
	})
	if len(missing) == 0 {
		return nil
	}
	source, err := releaseFileURL(baseURL, versionTag(version), fmt.Sprintf("cni-plugins-linux-%s-%s.tgz", arch, versionTag(version)))
	if err != nil {
		return err
	}
	sha, err := d.fetchChecksum(ctx, source)
	if err != nil {
		return err
	}
	return d.Read(ctx, source, sha, func(r io.Reader) error {
		if err := extractPrograms(r, ".", missing, binDir); err != nil {
			return fmt.Errorf("unpack %s: %w", redactURL(source), err)
		}
		return nil
	})
}

// extractPrograms writes the wanted files of a gzipped tar archive's directory from to dir. It matches whole names, so no path in
// the archive decides where a file goes.
func extractPrograms(r io.Reader, from string, wanted []string, dir string) error {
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
		i := slices.IndexFunc(wanted, func(name string) bool { return path.Join(from, name) == path.Clean(header.Name) })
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
