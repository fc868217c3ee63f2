package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/apply"
	"github.com/bootlet/bootlet/pkg/internal/config"
	"github.com/bootlet/bootlet/pkg/internal/cri"
	"github.com/bootlet/bootlet/pkg/internal/kubeletconf"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/preflight"
	"github.com/bootlet/bootlet/pkg/internal/progress"
	"github.com/bootlet/bootlet/pkg/internal/render"
)

// check reads the input and the host, and reports all their problems at once.
func (r *run) check(ctx context.Context, step *progress.Step) (err error) {
	var problems []error
	if r.Render != nil {
		r.cluster = *r.Render
	} else if r.cluster, err = r.openAssets(); err != nil {
		return err
	}
	if r.record, err = readRecord(r.cluster); err != nil {
		return err
	}
	if r.record.Phase != phaseStarted {
		return r.resume()
	}
	if r.Render != nil {
		_, err := render.Plan(r.AssetDir, r.cluster, time.Now())
		problems = append(problems, err)
	}
	// Before the first render, the directory may hold the user's own manifests or nothing.
	if _, err := os.Stat(r.asset("manifests")); err == nil || r.Render == nil {
		r.objects, err = apply.Load(r.asset("manifests"))
		problems = append(problems, err)
	}

	ca, _ := os.ReadFile(r.asset("tls", "ca.crt")) // with none yet, nothing on the host is this cluster's
	host := preflight.Run(ctx, r.cluster, ca)
	for _, warning := range host.Warnings() {
		step.Warn(warning)
	}
	if err := errors.Join(append(problems, host.Err())...); err != nil {
		return err
	}
	r.host = host.Facts
	if r.settings, err = nodeSettings(r.cluster, host.Facts); err != nil {
		return err
	}
	r.runtime, err = cri.Dial(r.settings.RuntimeSocket)
	return err
}

// resume takes up a host that has pivoted. It needs nothing more from the asset directory.
func (r *run) resume() (err error) {
	if r.settings, err = node.SettingsFile().Read(); err != nil {
		return err
	}
	if err := r.connect(); err != nil {
		return err
	}
	r.runtime, err = cri.Dial(r.settings.RuntimeSocket)
	return err
}

func (r *run) asset(path ...string) string {
	return filepath.Join(append([]string{r.AssetDir}, path...)...)
}

func (r *run) openAssets() (config.Cluster, error) {
	assets, err := render.Open(r.AssetDir)
	if errors.Is(err, fs.ErrNotExist) {
		return assets.Cluster, fmt.Errorf("%s holds no rendered cluster\nrun 'bootlet render' first, or 'bootlet up' to do both", r.AssetDir)
	} else if err != nil {
		return assets.Cluster, err
	}
	return assets.Cluster, assets.CheckClock(time.Now())
}

func (r *run) render(context.Context, *progress.Step) (err error) {
	if err := render.Render(r.AssetDir, r.cluster, time.Now()); err != nil {
		return err
	}
	if _, err := r.openAssets(); err != nil {
		return err
	}
	r.objects, err = apply.Load(r.asset("manifests"))
	return err
}

func nodeSettings(cluster config.Cluster, host preflight.Facts) (node.Settings, error) {
	kubeletConfig, err := kubeletconf.Build(kubeletconf.Inputs{
		User: cluster.Kubelet.Config, ClusterDNS: []string{cluster.DNSAddress()}, ClusterDomain: cluster.Network.DNSDomain,
		RuntimeSocket: host.RuntimeSocket, CgroupDriver: host.CgroupDriver, ResolvConf: host.ResolvConf, CgroupV1: host.CgroupV1,
	})
	settings := node.Settings{
		Name: cluster.Node.Name, Addresses: cluster.Node.Addresses, Labels: cluster.Node.Labels, Taints: cluster.Node.Taints,
		RuntimeSocket: host.RuntimeSocket, ReleaseURL: cluster.ReleaseURL, PauseImage: render.PauseImage(cluster),
		KubeletConfig: kubeletConfig, Seat: cluster.Kubelet.Seat, MetricsAddress: cluster.Agent.MetricsAddress, Proxy: host.Proxy,
	}
	if !cluster.PodNetwork.Disabled {
		settings.PodCIDRs = cluster.Network.PodCIDRs
	}
	return settings, err
}
