package image

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/artifact/allowlist"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// Architectures returns the architectures for which Kubernetes releases a kubelet.
func Architectures() []string { return []string{"amd64", "arm64", "ppc64le", "s390x"} }

// Kubelet is an open copy of a kubelet binary. Its file is unlinked, so it neither changes nor outlives the process.
type Kubelet struct {
	SHA256 string
	file   *os.File
	size   int64
}

// Content returns a reader of the whole binary.
func (k Kubelet) Content() io.Reader { return io.NewSectionReader(k.file, 0, k.size) }

// Kubelets holds one binary for each architecture.
type Kubelets map[string]Kubelet

// Close closes the copies, which frees their disk space.
func (k Kubelets) Close() {
	for _, kubelet := range k {
		_ = kubelet.file.Close()
	}
}

// Download adds a released kubelet, checked against its published checksum. It sets the downloader's Dir.
func (k Kubelets) Download(ctx context.Context, downloader download.Downloader, releaseURL, version, arch string) error {
	sha, err := downloader.KubeletSHA256(ctx, releaseURL, version, arch)
	if err != nil {
		return err
	}
	kubelet, err := privateCopy(func(dir string, into store.Store) (string, error) {
		downloader.Dir = dir
		return sha, downloader.Kubelet(ctx, releaseURL, version, arch, sha, into)
	})
	if err != nil {
		return err
	}
	return k.add("the release URL's kubelet", kubelet, []string{arch})
}

// AddFile adds the binary at path, which must be for one of the wanted architectures.
func (k Kubelets) AddFile(path string, wanted []string) error {
	if info, err := os.Stat(path); err != nil {
		return hint.Wrap(err).Fix("name a kubelet binary")
	} else if !info.Mode().IsRegular() {
		return hint.Errorf("%s is not a regular file", path).Fix("name a kubelet binary")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	kubelet, err := privateCopy(func(_ string, into store.Store) (string, error) { return into.Add(file, "") })
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return k.add(path, kubelet, wanted)
}

// add files kubelet under its architecture. If that is not wanted or is taken, it closes the kubelet and returns an error.
func (k Kubelets) add(origin string, kubelet Kubelet, wanted []string) (err error) {
	arch, isELF := allowlist.Arch(kubelet.file)
	_, taken := k[arch]
	switch {
	case !isELF:
		err = hint.Errorf("%s is not a Linux program: it has no ELF header", origin).
			Fix("use the kubelet binary itself, not an archive or a script")
	case !slices.Contains(wanted, arch):
		err = hint.Errorf("%s is built for %s", origin, arch).Fix("use a kubelet for %s", strings.Join(wanted, " or "))
	case taken:
		err = hint.Errorf("%s is a second kubelet for %s", origin, arch).Fix("give one for each architecture")
	default:
		k[arch] = kubelet
		return nil
	}
	_ = kubelet.file.Close()
	return err
}

// privateCopy opens the binary that fill puts into a temporary store, and removes the store.
func privateCopy(fill func(dir string, into store.Store) (sha string, err error)) (Kubelet, error) {
	dir, remove, err := fsutil.MkdirTemp()
	if err != nil {
		return Kubelet{}, hint.Wrap(err).Fix("set $TMPDIR to a directory with room for the kubelet")
	}
	defer remove()
	sha, err := fill(dir, store.New(statefile.Dir{dir}))
	if err != nil {
		return Kubelet{}, err
	}
	// Store.Path would refuse a copy that is not executable, and /tmp is often mounted noexec.
	file, err := os.Open(filepath.Join(dir, "store", sha, "kubelet"))
	if err != nil {
		return Kubelet{}, err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return Kubelet{}, err
	}
	return Kubelet{SHA256: sha, file: file, size: info.Size()}, nil
}
