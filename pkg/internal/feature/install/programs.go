package install

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/fetch"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/containerd"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// InstallPrograms installs bootlet, its units and kernel settings, the missing programs and the images.
// It starts nothing but the container runtime. A bundle is installed first. The other steps, and fetchKubelet, then run in parallel.
func (h Host) InstallPrograms(ctx context.Context, step *ui.Step, images []string, fetchKubelet func(context.Context) error) error {
	if err := h.installBundle(ctx, step); err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(host.InstallSelf)
	tasks.Go(func() error { return SetKernel(ctx, h.Cluster) })
	tasks.Go(func() error { return fetchKubelet(ctx) })
	tasks.Go(func() error { return h.fetchCNIPlugins(ctx, step) })
	tasks.Go(func() error { return host.InstallUnits(ctx) })
	tasks.Go(func() error { return h.installTools(ctx, step) })
	tasks.Go(func() error { return h.pullAfterRuntime(ctx, step, images) })
	return tasks.Wait()
}

// SetKernel makes the kernel settings of one of the cluster's nodes.
func SetKernel(ctx context.Context, cluster config.Cluster) error {
	ipv6 := slices.ContainsFunc(cluster.Network.PodCIDRs, func(cidr string) bool { return strings.Contains(cidr, ":") })
	return host.SetKernel(ctx, ipv6, cluster.Profile != "")
}

// InstallMissing is InstallPrograms for a node that has its kubelet and its units.
func (h Host) InstallMissing(ctx context.Context, step *ui.Step, images []string) error {
	if err := h.installBundle(ctx, step); err != nil {
		return err
	}
	return errors.Join(h.installTools(ctx, step), h.pullAfterRuntime(ctx, step, images))
}

// pullAfterRuntime installs the runtime, unless installBundle has, and then calls PullImages.
func (h Host) pullAfterRuntime(ctx context.Context, step *ui.Step, images []string) error {
	if h.Bundle == nil {
		if err := h.installRuntime(ctx, step); err != nil {
			return err
		}
	}
	if err := h.PullImages(ctx, step, images); err != nil || h.Bundle != nil || h.HostInfo.OwnRuntime {
		return err
	}
	// A host's runtime names its own sandbox image, which imageRepository does not change. A kubelet would retry that for ever.
	step.SetActivity("starting a test pod")
	if err := h.Runtime.CheckSandbox(ctx, h.HostInfo.CgroupDriver == "systemd"); err != nil {
		return hint.Errorf("the container runtime cannot start a pod: %w", err).
			Fix("if it cannot pull its sandbox image, set that to %s in its config, and restart it", manifest.PauseImage(h.Cluster))
	}
	return nil
}

// PullImages pulls, in parallel, the images that the runtime lacks. With a bundle, a missing image is an error.
func (h Host) PullImages(ctx context.Context, step *ui.Step, images []string) error {
	var tasks errgroup.Group
	for _, image := range images {
		tasks.Go(func() error { return h.pullImage(ctx, step, image) })
	}
	return tasks.Wait()
}

// Fetcher returns the node's Fetcher, which shows the progress of downloading what in step.
func (h Host) Fetcher(step *ui.Step, what string) fetch.Fetcher {
	fetcher := fetch.New(h.Node, h.Settings)
	fetcher.Downloader.Progress = download.ShowProgress(step, what)
	return fetcher
}

// fetchCNIPlugins downloads the CNI plugins that the host lacks. It does so even with bootlet's pod network
// disabled, since most other networks need loopback and portmap.
func (h Host) fetchCNIPlugins(ctx context.Context, step *ui.Step) error {
	versions, err := versions.ForVersion(h.Cluster.KubernetesVersion)
	if err != nil {
		return err
	}
	downloader := h.Fetcher(step, "the CNI plugins").Downloader
	return downloader.CNIPlugins(ctx, h.Cluster.CNIReleaseURL, versions.CNIPlugins, runtime.GOARCH, h.HostInfo.CNIBinDir)
}

// WriteNodeState writes the node's settings, and records kubelet as its only proven kubelet. If an earlier attempt wrote
// other values, it first stops the units and the kubelet container that use them.
func (h Host) WriteNodeState(ctx context.Context, kubelet nodestate.Revision) error {
	settings, _ := h.Node.Settings() // a blank host has none
	before, _ := json.Marshal(settings)
	after, _ := json.Marshal(h.Settings)
	if settings.Name != "" && (string(before) != string(after) || !h.Node.ProvenKubelets().IsLast(kubelet.ID())) {
		// An earlier attempt's runners and agent would continue with the values that they read at their start.
		for _, unit := range host.Units() {
			if err := systemd.Stop(ctx, unit); err != nil {
				return err
			}
		}
		if err := h.StopContainers(ctx, func(c cri.Container) bool { return c.Name == names.Kubelet }); err != nil {
			return err
		}
	}
	if err := h.Node.ProvenKubeletsFile().Write(nodestate.ProvenKubelets{Revisions: []nodestate.Revision{kubelet}}); err != nil {
		return err
	}
	return errors.Join(fsutil.MkdirAll(h.Node.Path(nodestate.StaticPodDir), 0o755), h.Node.SettingsFile().Write(h.Settings))
}

// UseBundle sets h.Bundle, and checks that the bundle suits this host and its cluster, and that none of the
// images would be missing. It changes nothing on the host, and accepts a nil bundle.
func (h *Host) UseBundle(ctx context.Context, b *bundle.Bundle, images []string) error {
	h.Bundle = b
	if b == nil {
		return nil
	}
	// A host that has failed its checks has no Cluster or Runtime.
	if h.Runtime == nil {
		return b.CheckArch()
	}
	err := b.CheckVersion(h.Cluster.KubernetesVersion)
	images = slices.Concat(images, manifest.NamedAddonImages(h.Cluster))
	if _, installed := (containerd.Installation{Node: h.Node}).Versions(); err == nil && h.HostInfo.RuntimeMissing && !installed {
		err = b.CheckHasRuntime(h.Cluster.ContainerRuntime)
		if i := slices.IndexFunc(images, func(image string) bool { return !b.HasImage(image) }); i >= 0 {
			err = errors.Join(err, b.MissingImageError(images[i], h.Cluster.ImageRepository))
		}
	} else if err == nil && !h.HostInfo.RuntimeMissing {
		err = b.CheckRuntime(ctx, h.Runtime, images, h.Cluster.ImageRepository)
	}
	return errors.Join(b.CheckArch(), err)
}

// installBundle installs h.Bundle, if there is one, and checks that the runtime can then start a pod.
func (h Host) installBundle(ctx context.Context, step *ui.Step) error {
	if h.Bundle == nil {
		return nil
	}
	if err := h.installRuntime(ctx, step); err != nil {
		return err
	}
	if image := manifest.NetworkPolicyImage(h.Cluster); h.Cluster.EnforcesNetworkPolicy() && !h.Bundle.HasImage(image) {
		step.Warn("the bundle does not hold " + image + ": no NetworkPolicy is enforced until the node has that image")
	}
	step.SetActivity("installing from " + h.Bundle.Path)
	if err := h.Bundle.Install(ctx, h.Node, h.Settings.RuntimeSocket, h.HostInfo.CNIBinDir); err != nil {
		return err
	}
	step.SetActivity("starting a test pod")
	return h.Bundle.CheckSandbox(ctx, h.Runtime, h.HostInfo.CgroupDriver == "systemd")
}
