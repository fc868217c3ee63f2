package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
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

// CreateOptions lists what goes into a bundle.
type CreateOptions struct {
	// Cluster gives the version, the image repository and the release sites.
	Cluster config.Cluster
	Arch    string
	Images  []image.Reference
	Mirrors image.Mirrors
	// Self is the path of this bootlet, which goes in if it is for Linux on that architecture.
	Self string
}

// creator holds the state of one call of Create.
type creator struct {
	CreateOptions
	draft
	// scratch holds the programs, and one layer at a time.
	scratch  string
	kubelets image.Kubelets
	// writing is the step that shows the layers' downloads.
	writing *ui.Step
}

// Create writes a bundle, and verifies what it has written. The same input always gives the same bytes.
func Create(ctx context.Context, steps *ui.Reporter, path string, recipe CreateOptions) (b *Bundle, err error) {
	if err := fsutil.CheckReplaceable(path, "a bundle", isBundle); err != nil {
		return nil, err
	}
	// The downloads may need the disk space that a killed run's temporary file takes.
	fsutil.RemoveStaleTemp(filepath.Dir(path))
	scratch, removeScratch, err := fsutil.MkdirTemp()
	if err != nil {
		return nil, hint.Wrap(err).Fix("set $TMPDIR to a directory with room for the kubelet and the largest layer")
	}
	defer removeScratch()
	c := &creator{CreateOptions: recipe, scratch: scratch, kubelets: image.Kubelets{}}
	defer c.kubelets.Close()
	c.draft = draft{sources: map[string]contentSource{}, catalog: catalog{
		Kind: kind, Format: formatVersion, Arch: recipe.Arch,
		KubernetesVersion: recipe.Cluster.KubernetesVersion, ImageRepository: recipe.Cluster.ImageRepository,
	}}
	err = steps.Run(ctx,
		ui.Do("Look up the images", c.findImages),
		ui.Do("Download the kubelet and the CNI plugins", c.fetchPrograms),
		ui.Do("Download kubectl", c.fetchKubectl),
		ui.If(!recipe.Cluster.ContainerRuntime.Disabled, "Download the container runtime", c.fetchRuntime),
		ui.Do("Write "+path, func(ctx context.Context, step *ui.Step) error {
			c.writing = step
			return c.writeFile(ctx, path)
		}),
		ui.Do("Verify "+path, func(ctx context.Context, _ *ui.Step) (err error) {
			b, err = Open(ctx, path)
			return err
		}))
	return b, err
}

// isBundle reports whether file starts like a bundle. It reads no further, so that a truncated or altered bundle can be replaced.
func isBundle(file io.Reader) bool {
	start, _ := io.ReadAll(io.LimitReader(file, 2*blockSize))
	return bytes.HasPrefix(start, []byte(catalogName+"\x00")) && bytes.Contains(start, []byte(kind))
}

func (c *creator) downloader(step *ui.Step, what string) download.Downloader {
	return download.Downloader{Dir: c.scratch, Proxy: c.Cluster.Proxy.Variables(), Progress: download.ShowProgress(step, what)}
}

// findImages looks up each image in its registry, and adds it to the draft. Layers are downloaded when the file is written.
func (c *creator) findImages(ctx context.Context, step *ui.Step) error {
	for _, ref := range c.Images {
		if slices.ContainsFunc(c.draft.Images, func(e imageEntry) bool { return e.Name == ref.String() }) {
			continue
		}
		step.SetActivity(ref.String())
		remote, err := image.Find(ctx, ref, c.Arch, c.Mirrors, download.Downloader{Dir: c.scratch, Proxy: c.Cluster.Proxy.Variables()})
		if err != nil {
			return err
		}
		c.draft.Images = append(c.draft.Images, imageEntry{ref.String(), remote.Root.MediaType, remote.Root.Digest})
		for _, blob := range remote.Blobs() {
			c.add(member{Name: blobPrefix + blob.Digest.Hex, Size: blob.Size, SHA256: blob.Digest.Hex}, func(use func(io.Reader) error) error {
				if err := remote.ReadBlob(ctx, c.downloader(c.writing, "a layer of "+ref.String()), blob, use); err != nil {
					return fmt.Errorf("image %s: %w", ref, err)
				}
				return nil
			})
		}
	}
	return nil
}

// fetchPrograms downloads the kubelet and the CNI plugins, and adds them and this bootlet to the draft.
func (c *creator) fetchPrograms(ctx context.Context, step *ui.Step) error {
	cluster, arch := c.Cluster, c.Arch
	versions, err := versions.ForVersion(cluster.KubernetesVersion)
	if err != nil {
		return err
	}
	if err := c.kubelets.Download(ctx, c.downloader(step, "the kubelet"), cluster.ReleaseURL, versions.Kubernetes, arch); err != nil {
		return err
	}
	if err := c.downloader(step, "the CNI plugins").CNIPlugins(ctx, cluster.CNIReleaseURL, versions.CNIPlugins, arch, c.scratch); err != nil {
		return err
	}
	kubelet := func(use func(io.Reader) error) error { return use(c.kubelets[arch].Content()) }
	problems := []error{c.addProgram(ctx, kubeletName, kubelet)}
	for _, plugin := range download.CNIPluginNames() {
		problems = append(problems, c.addProgram(ctx, cniPrefix+plugin, fromFile(filepath.Join(c.scratch, plugin))))
	}
	if arch == runtime.GOARCH && runtime.GOOS == "linux" {
		problems = append(problems, c.addProgram(ctx, bootletName, fromFile(c.Self)))
	}
	return errors.Join(problems...)
}

// fetchKubectl adds kubectl to the draft. A mirror may have only the kubelet, and a cluster runs without it, so a failure is a warning.
func (c *creator) fetchKubectl(ctx context.Context, step *ui.Step) error {
	file := filepath.Join(c.scratch, kubectlName)
	if err := c.downloader(step, kubectlName).Kubectl(ctx, c.Cluster.ReleaseURL, c.Cluster.KubernetesVersion, c.Arch, file); err != nil {
		step.Warn("the bundle holds no kubectl: " + err.Error())
		return ctx.Err()
	}
	return c.addProgram(ctx, kubectlName, fromFile(file))
}

// fetchRuntime downloads containerd and runc, and adds them to the draft.
func (c *creator) fetchRuntime(ctx context.Context, step *ui.Step) error {
	c.Runtime = new(c.Cluster.RuntimeVersions())
	if err := c.downloader(step, "the runtime").Runtime(ctx, c.Cluster.ContainerRuntime, *c.Runtime, c.Arch, c.scratch); err != nil {
		return hint.Wrap(err).Fix("if every host has a container runtime of its own, pass --disable container-runtime")
	}
	var problems []error
	for _, name := range download.RuntimeProgramNames() {
		problems = append(problems, c.addProgram(ctx, runtimePrefix+name, fromFile(filepath.Join(c.scratch, name))))
	}
	return errors.Join(problems...)
}
