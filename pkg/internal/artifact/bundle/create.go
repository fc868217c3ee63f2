package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Recipe says what goes into a bundle.
type Recipe struct {
	// Cluster gives the version, the image repository and the release sites.
	Cluster config.Cluster
	Arch    string
	Images  []image.Reference
	Mirrors image.Mirrors
	// Self is the path of this bootlet, which goes in if it is for Linux on that architecture.
	Self string
}

// maker is one run of Create.
type maker struct {
	Recipe
	draft
	// scratch holds the programs, and one layer at a time.
	scratch       string
	removeScratch func()
	kubelets      image.Kubelets
	opened        []*os.File
	// writing is the step that shows the layers' downloads.
	writing *ui.Step
}

// Create writes a bundle, and verifies what it has written. The same input always gives the same bytes.
func Create(ctx context.Context, steps *ui.Reporter, path string, recipe Recipe) (b *Bundle, err error) {
	if err := fsutil.CheckReplaceable(path, "a bundle", isBundle); err != nil {
		return nil, err
	}
	// The downloads may need the room that a killed run's file takes.
	fsutil.SweepTemp(filepath.Dir(path))
	m := &maker{Recipe: recipe, kubelets: image.Kubelets{}, draft: draft{suppliers: map[string]supplier{}, catalog: catalog{
		Kind: kind, Format: formatVersion, KubernetesVersion: recipe.Cluster.KubernetesVersion, Arch: recipe.Arch, ImageRepository: recipe.Cluster.ImageRepository,
	}}}
	if m.scratch, m.removeScratch, err = fsutil.MkdirTemp(); err != nil {
		return nil, hint.Wrap(err).Fix("set $TMPDIR to a directory with room for the kubelet and the largest layer")
	}
	defer m.close()
	err = steps.Run(ctx,
		ui.Do("Look up the images", m.findImages),
		ui.Do("Download the kubelet and the CNI plugins", m.fetchPrograms),
		ui.Do("Write "+path, func(ctx context.Context, step *ui.Step) error {
			m.writing = step
			return m.writeFile(ctx, path)
		}),
		ui.Do("Verify "+path, func(ctx context.Context, _ *ui.Step) (err error) {
			b, err = Open(ctx, path)
			return err
		}))
	return b, err
}

// isBundle goes by the start of the file alone, so that a truncated or altered bundle can be made again.
func isBundle(file io.Reader) bool {
	start, _ := io.ReadAll(io.LimitReader(file, 2*block))
	return bytes.HasPrefix(start, []byte(catalogName+"\x00")) && bytes.Contains(start, []byte(kind))
}

func (m *maker) close() {
	m.kubelets.Close()
	for _, file := range m.opened {
		_ = file.Close()
	}
	m.removeScratch()
}

func (m *maker) downloader(step *ui.Step, what string) download.Downloader {
	return download.Downloader{Dir: m.scratch, Progress: download.ShowProgress(step, what)}
}

func (m *maker) findImages(ctx context.Context, step *ui.Step) error {
	for _, ref := range m.Images {
		if slices.ContainsFunc(m.draft.Images, func(e imageEntry) bool { return e.Name == ref.String() }) {
			continue
		}
		step.Show(ref.String())
		remote, err := image.Find(ctx, ref, m.Arch, m.Mirrors, download.Downloader{Dir: m.scratch})
		if err != nil {
			return err
		}
		m.draft.Images = append(m.draft.Images, imageEntry{ref.String(), remote.Root.MediaType, remote.Root.Digest})
		for _, blob := range remote.Blobs() {
			m.add(member{Name: blobPrefix + blob.Digest.Hex, Size: blob.Size, SHA256: blob.Digest.Hex}, func(use func(io.Reader) error) error {
				if err := remote.ReadBlob(ctx, m.downloader(m.writing, "a layer of "+ref.String()), blob, use); err != nil {
					return fmt.Errorf("image %s: %w", ref, err)
				}
				return nil
			})
		}
	}
	return nil
}

func (m *maker) fetchPrograms(ctx context.Context, step *ui.Step) error {
	cluster, arch := m.Cluster, m.Arch
	versions, err := versions.ForVersion(cluster.KubernetesVersion)
	if err != nil {
		return err
	}
	if err := m.kubelets.Download(ctx, m.downloader(step, "the kubelet"), cluster.ReleaseURL, versions.Kubernetes, arch); err != nil {
		return err
	}
	if err := m.downloader(step, "the CNI plugins").CNIPlugins(ctx, cluster.CNIReleaseURL, versions.CNIPlugins, arch, m.scratch); err != nil {
		return err
	}
	problems := []error{m.addProgram(ctx, kubeletName, m.kubelets[arch].Content())}
	for _, plugin := range download.CNIPluginNames() {
		problems = append(problems, m.addFile(ctx, cniPrefix+plugin, filepath.Join(m.scratch, plugin)))
	}
	if arch == runtime.GOARCH && runtime.GOOS == "linux" {
		problems = append(problems, m.addFile(ctx, selfName, m.Self))
	}
	return errors.Join(problems...)
}

func (m *maker) addFile(ctx context.Context, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	m.opened = append(m.opened, file)
	return m.addProgram(ctx, name, io.NewSectionReader(file, 0, MaxSize))
}
