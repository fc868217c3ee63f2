package bootstrap

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/assets"
	"github.com/bootlet/bootlet/pkg/internal/atomicfile"
	"github.com/bootlet/bootlet/pkg/internal/cri"
	"github.com/bootlet/bootlet/pkg/internal/host"
	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/progress"
	"github.com/bootlet/bootlet/pkg/internal/release"
	"github.com/bootlet/bootlet/pkg/internal/render"
	"github.com/bootlet/bootlet/pkg/internal/revision"
	"github.com/bootlet/bootlet/pkg/internal/store"
	"github.com/bootlet/bootlet/pkg/internal/systemd"
)

func (r *run) install(ctx context.Context, step *progress.Step) error {
	// The CA marks all that follows as this cluster's, for the checks of a later run.
	if err := copyFile(r.asset("tls", "ca.crt"), node.CAFile); err != nil {
		return err
	}
	ipv6 := slices.ContainsFunc(r.cluster.Network.PodCIDRs, func(cidr string) bool { return strings.Contains(cidr, ":") })
	tasks, taskCtx := errgroup.WithContext(ctx)
	tasks.Go(host.InstallSelf)
	tasks.Go(r.installCredentials)
	tasks.Go(func() error { return host.SetKernel(taskCtx, ipv6) })
	tasks.Go(func() error { return r.fetchKubelet(taskCtx, step) })
	tasks.Go(func() error { return r.fetchCNIPlugins(taskCtx, step) })
	tasks.Go(func() error { return host.InstallUnits(taskCtx) })
	for _, image := range render.Images(r.cluster) {
		tasks.Go(func() error { return r.pull(taskCtx, step, image) })
	}
	if err := tasks.Wait(); err != nil {
		return err
	}
	return r.installSettings(ctx)
}

func (r *run) installCredentials() error {
	err := filepath.WalkDir(r.asset("tls"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		below, err := filepath.Rel(r.asset("tls"), path)
		if err != nil {
			return err
		}
		return copyFile(path, filepath.Join(node.PKIDir, below))
	})
	if err != nil {
		return err
	}
	for _, name := range []string{"admin.conf", "controller-manager.conf", "scheduler.conf", "kubelet.conf"} {
		if err := copyFile(r.asset("auth", name), filepath.Join(node.KubernetesDir, name)); err != nil {
			return err
		}
	}
	// The kubelet moves this link when it renews its certificate, and refuses a plain file there.
	first := filepath.Join(node.KubeletPKIDir, "kubelet-client-first.pem")
	if err := copyFile(r.asset("auth", "kubelet-client.pem"), first); err != nil {
		return err
	}
	return atomicfile.Symlink(first, node.KubeletClientCert)
}

// copyFile sets the mode by the kind of file: an asset directory may have travelled by a way that loses modes.
func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	if extension := filepath.Ext(to); extension == ".crt" || extension == ".pub" {
		mode = 0o644
	}
	return atomicfile.Write(to, content, mode)
}

func (r *run) downloader(step *progress.Step, what string) release.Downloader {
	return release.Downloader{Dir: node.DownloadDir, Proxy: r.settings.Proxy, Progress: func(done, total int64) {
		step.Note(fmt.Sprintf("downloading %s: %d of %d MiB", what, done>>20, max(done, total)>>20))
	}}
}

func (r *run) fetchKubelet(ctx context.Context, step *progress.Step) (err error) {
	version, downloader := r.cluster.KubernetesVersion, r.downloader(step, "the kubelet")
	r.kubelet = revision.Revision{Version: version, Args: r.cluster.Kubelet.ExtraArgs, Config: r.settings.KubeletConfig}
	if earlier, err := revision.CheckpointFile().Read(); err == nil && len(earlier.Revisions) > 0 && earlier.Revisions[0].Version == version {
		r.kubelet.SHA256 = earlier.Revisions[0].SHA256
	} else if r.kubelet.SHA256, err = downloader.KubeletSHA256(ctx, r.cluster.ReleaseURL, version, runtime.GOARCH); err != nil {
		return err
	}
	return downloader.Kubelet(ctx, r.cluster.ReleaseURL, version, runtime.GOARCH, r.kubelet.SHA256, store.New(node.State()))
}

// fetchCNIPlugins runs for those who bring their own network too: most networks need loopback and portmap.
func (r *run) fetchCNIPlugins(ctx context.Context, step *progress.Step) error {
	versions, err := assets.ForVersion(r.cluster.KubernetesVersion)
	if err != nil {
		return err
	}
	return r.downloader(step, "the CNI plugins").CNIPlugins(ctx, r.cluster.CNIReleaseURL, versions.CNIPlugins, runtime.GOARCH, r.host.CNIBinDir)
}

func (r *run) pull(ctx context.Context, step *progress.Step, image string) error {
	spec := &runtimeapi.ImageSpec{Image: image}
	if present, err := r.runtime.Images.ImageStatus(ctx, &runtimeapi.ImageStatusRequest{Image: spec}); err == nil && present.GetImage() != nil {
		return nil
	}
	step.Note("pulling " + image)
	if _, err := r.runtime.Images.PullImage(ctx, &runtimeapi.PullImageRequest{Image: spec}); err != nil {
		return fmt.Errorf("cannot pull %s: %w\ncheck imageRepository, kubernetesVersion and the runtime's proxy and mirrors, then run the same command again", image, err)
	}
	return nil
}

// installSettings makes the installed kubelet the first checkpoint.
func (r *run) installSettings(ctx context.Context) error {
	settings, _ := node.SettingsFile().Read()
	checkpoint, _ := revision.CheckpointFile().Read()
	before, _ := json.Marshal(settings)
	after, _ := json.Marshal(r.settings)
	if settings.Name != "" && (string(before) != string(after) || !checkpoint.Is(r.kubelet.ID())) {
		// An earlier attempt's runners and agent would carry on with what they read when they started.
		for _, unit := range host.Units() {
			if err := systemd.Stop(ctx, unit); err != nil {
				return err
			}
		}
		if err := r.stopContainers(ctx, func(c cri.Container) bool { return c.Name == names.Kubelet }); err != nil {
			return err
		}
	}
	if err := revision.CheckpointFile().Write(revision.Checkpoint{Revisions: []revision.Revision{r.kubelet}}); err != nil {
		return err
	}
	if err := node.SettingsFile().Write(r.settings); err != nil {
		return err
	}
	return r.reach(phaseStarted)
}
