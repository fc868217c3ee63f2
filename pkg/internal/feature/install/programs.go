package install

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/fetch"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Programs installs bootlet, its units and kernel settings, the CNI plugins and the images. It starts nothing.
// fetchKubelet runs beside all that, and after a bundle has been installed.
func (h Host) Programs(ctx context.Context, step *ui.Step, images []string, fetchKubelet func(context.Context) error) error {
	if err := h.installBundle(ctx, step); err != nil {
		return err
	}
	ipv6 := slices.ContainsFunc(h.Cluster.Network.PodCIDRs, func(cidr string) bool { return strings.Contains(cidr, ":") })
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(host.InstallSelf)
	tasks.Go(func() error { return host.SetKernel(ctx, ipv6) })
	tasks.Go(func() error { return fetchKubelet(ctx) })
	tasks.Go(func() error { return h.fetchCNIPlugins(ctx, step) })
	tasks.Go(func() error { return host.InstallUnits(ctx) })
	tasks.Go(func() error { return h.pullAll(ctx, step, images) })
	return tasks.Wait()
}

// Pull fetches the images that the runtime lacks. With a bundle, it installs that and fetches nothing.
func (h Host) Pull(ctx context.Context, step *ui.Step, images []string) error {
	if err := h.installBundle(ctx, step); err != nil {
		return err
	}
	return h.pullAll(ctx, step, images)
}

func (h Host) pullAll(ctx context.Context, step *ui.Step, images []string) error {
	var tasks errgroup.Group
	for _, image := range images {
		tasks.Go(func() error { return h.pull(ctx, step, image) })
	}
	return tasks.Wait()
}

// Fetcher returns the node's Fetcher, which shows the progress of downloading what in step.
func (h Host) Fetcher(step *ui.Step, what string) fetch.Fetcher {
	fetcher := fetch.New(h.Node, h.Settings)
	fetcher.Downloader.Progress = download.ShowProgress(step, what)
	return fetcher
}

// fetchCNIPlugins runs for those who bring their own network too: most networks need loopback and portmap.
func (h Host) fetchCNIPlugins(ctx context.Context, step *ui.Step) error {
	versions, err := versions.ForVersion(h.Cluster.KubernetesVersion)
	if err != nil {
		return err
	}
	return h.Fetcher(step, "the CNI plugins").Downloader.CNIPlugins(ctx, h.Cluster.CNIReleaseURL, versions.CNIPlugins, runtime.GOARCH, h.Facts.CNIBinDir)
}

// Seat writes the node's settings, and makes kubelet its first checkpoint.
func (h Host) Seat(ctx context.Context, kubelet nodestate.Revision) error {
	settings, _ := h.Node.Settings()
	before, _ := json.Marshal(settings)
	after, _ := json.Marshal(h.Settings)
	if settings.Name != "" && (string(before) != string(after) || !h.Node.ProvenKubelets().Is(kubelet.ID())) {
		// An earlier attempt's runners and agent would carry on with what they read when they started.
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

// UseBundle sets Bundle, and says whether that will do for this host, its cluster and those images.
// It changes nothing on the host, and does nothing without a bundle.
func (h *Host) UseBundle(ctx context.Context, b *bundle.Bundle, images []string) error {
	h.Bundle = b
	if b == nil {
		return nil
	}
	var err error
	// A host that has failed its checks has no Cluster or Runtime.
	if h.Runtime != nil {
		if err = b.CheckVersion(h.Cluster.KubernetesVersion); err == nil {
			err = b.CheckRuntime(ctx, h.Runtime, images, h.Cluster.ImageRepository)
		}
	}
	return errors.Join(b.CheckArch(), err)
}

func (h Host) installBundle(ctx context.Context, step *ui.Step) error {
	if h.Bundle == nil {
		return nil
	}
	step.Show("installing from " + h.Bundle.Path)
	if err := h.Bundle.Install(ctx, h.Node, h.Settings.RuntimeSocket, h.Facts.CNIBinDir); err != nil {
		return err
	}
	step.Show("starting a test pod")
	return h.Bundle.CheckSandbox(ctx, h.Runtime, h.Facts.CgroupDriver == "systemd")
}
