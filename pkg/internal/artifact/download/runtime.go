package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// RuntimeProgramNames returns the programs of the container runtime. The last is runc, and the others are in containerd's archive.
func RuntimeProgramNames() []string {
	return []string{"containerd", "containerd-shim-runc-v2", "ctr", "runc"}
}

// Runtime downloads those versions of containerd and runc from the sites in source, and writes their programs to binDir.
func (d Downloader) Runtime(ctx context.Context, source config.ContainerRuntime, want config.RuntimeVersions, arch, binDir string) error {
	// The static build is the one that also runs where glibc is older, as on RHEL 9.
	archive, archiveErr := releaseFileURL(cmp.Or(source.ContainerdReleaseURL, versions.DefaultContainerdReleaseURL),
		versionTag(want.Containerd), fmt.Sprintf("containerd-static-%s-linux-%s.tar.gz", want.Containerd, arch))
	runc, runcErr := releaseFileURL(cmp.Or(source.RuncReleaseURL, versions.DefaultRuncReleaseURL), versionTag(want.Runc), "runc."+arch)
	if err := errors.Join(archiveErr, runcErr); err != nil {
		return err
	}
	programs := RuntimeProgramNames()
	err := d.readPinned(ctx, archive, path.Base(archive.Path)+".sha256sum", source.Checksums, func(r io.Reader) error {
		return extractPrograms(r, "bin", programs[:len(programs)-1], binDir)
	})
	if err != nil {
		return err
	}
	return d.readPinned(ctx, runc, "runc.sha256sum", source.Checksums, func(r io.Reader) error {
		return fsutil.WriteFileFrom(filepath.Join(binDir, "runc"), r, 0o755)
	})
}

// readPinned is Read with the checksum that a file beside source gives. That must be one of pins, if there are any.
func (d Downloader) readPinned(ctx context.Context, source *url.URL, sumsName string, pins []string, use func(io.Reader) error) error {
	sha, err := d.fetchChecksumFrom(ctx, source, sumsName)
	if err != nil {
		return err
	}
	if len(pins) > 0 && !slices.Contains(pins, sha) {
		return hint.Errorf("%s has SHA-256 %s, which is not in containerRuntime.checksums", redactURL(source), sha).
			Fix("if you trust that file, add its checksum there")
	}
	if d.CheckAllowed != nil {
		if err := d.CheckAllowed(sha); err != nil {
			return fmt.Errorf("%s: %w", redactURL(source), err)
		}
	}
	return d.Read(ctx, source, sha, func(r io.Reader) error {
		if err := use(r); err != nil {
			return fmt.Errorf("unpack %s: %w", redactURL(source), err)
		}
		return nil
	})
}

// Kubectl downloads the kubectl of a Kubernetes release to a file.
func (d Downloader) Kubectl(ctx context.Context, baseURL, version, arch, file string) error {
	source, err := releaseFileURL(baseURL, versionTag(version), "bin", "linux", arch, "kubectl")
	if err != nil {
		return err
	}
	return d.readPinned(ctx, source, "kubectl.sha256", nil, func(r io.Reader) error { return fsutil.WriteFileFrom(file, r, 0o755) })
}
