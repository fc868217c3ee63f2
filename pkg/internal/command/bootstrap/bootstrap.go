// Package bootstrap turns a blank host into a cluster's first node. It may be killed at any instant and run again.
package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// poll paces the waits on this host's own files, runtime and API server.
const poll = 100 * time.Millisecond

// Options say what to start.
type Options struct {
	AssetDir string
	// Render, if set, is rendered into AssetDir first.
	Render *config.Cluster
	// NoSettings says that the command line describes no cluster, so a finished one is taken as it is now.
	NoSettings bool
	// FromBundle, if set, takes the place of registries and release sites.
	FromBundle *bundle.Bundle
	// Timeout bounds each step that waits for the cluster. Downloads go on for as long as they make progress.
	Timeout time.Duration
	DryRun  bool
	Out     io.Writer
	Verbose bool
}

// run is one attempt. Each step fills in what the later ones need.
type run struct {
	Options
	pivot.Pivot
	setup   nodestate.SetupState
	objects []apply.Object
	kubelet nodestate.Revision
}

// Run checks everything first, and changes nothing if that fails or the cluster is finished.
func Run(ctx context.Context, node nodestate.Node, options Options) error {
	r := &run{Options: options}
	r.Node = node
	r.StepTimeout = r.Timeout
	reporter := ui.NewReporter(r.Out).Verbose(r.Verbose)
	if err := reporter.Run(ctx, ui.Do("Check the host and the input", r.check)); err != nil {
		return err
	}
	defer r.Runtime.Close()

	pivoting, finished := r.setup.Phase == nodestate.Started, r.setup.Phase == nodestate.Finished
	steps := []ui.Task{
		ui.If(pivoting && r.Render != nil, "Render "+r.AssetDir, r.render),
		ui.If(pivoting, "Install the kubelet, images and units", r.install),
		ui.If(pivoting, "Start the temporary control plane", r.Watched(r.startTemporary)),
		ui.If(pivoting, "Apply the manifests", r.Watched(r.applyManifests)),
		ui.If(pivoting, "Pivot to the self-hosted control plane and kubelet", r.Watched(r.awaitProof)),
		ui.If(!finished, "Remove the temporary control plane", r.Watched(r.removeTemporary)),
		ui.Do("Check the cluster", r.Watched(r.verify)),
	}
	if r.DryRun {
		_, err := fmt.Fprintf(r.Out, "\nNothing was changed. For node %s (%s) and Kubernetes %s, the steps would be:\n%s",
			r.Settings.Name, r.Cluster.AdvertiseAddress(), r.Cluster.KubernetesVersion, ui.List(steps))
		return err
	}
	unlock, err := host.Lock(ctx, r.Node, host.ShortLockWait)
	if err != nil {
		return err
	}
	defer unlock()
	if now, err := r.readSetup(); err != nil || now.Phase != r.setup.Phase {
		return errors.Join(errors.New("another bootlet has just changed this host: run the same command again"), err)
	}
	if err := reporter.Run(ctx, steps...); err != nil {
		return err
	}
	if !pivoting {
		_, _ = fmt.Fprintf(r.Out, "\nThe cluster was running already, so nothing was installed or applied. "+
			"To apply a changed manifest, use 'kubectl apply'.\n")
	}
	_, err = fmt.Fprintf(r.Out, "\nCluster %s is up. Use it with:\n\n  export KUBECONFIG=%s\n  kubectl get nodes\n", r.Cluster.Name, nodestate.AdminKubeconfig)
	return err
}

func (r *run) startTemporary(ctx context.Context, step *ui.Step) error {
	if err := r.Connect(); err != nil {
		return err
	}
	if err := r.PlaceStaticPods(ctx, step, r.asset(manifest.BootstrapDir)); err != nil {
		return err
	}
	for _, unit := range []string{nodestate.ProxyUnit, nodestate.KubeletUnit} {
		if err := systemd.Start(ctx, unit); err != nil {
			return err
		}
	}
	if err := r.AwaitAPI(ctx, step); err != nil {
		return err
	}
	return systemd.Start(ctx, nodestate.AgentUnit)
}

func (r *run) awaitProof(ctx context.Context, step *ui.Step) error {
	return r.AwaitProof(ctx, step, func(n report.Node) []string {
		return append(status.ControlPlaneProblems(n), status.KubeletProblems(n.Kubelet)...)
	})
}

func (r *run) removeTemporary(ctx context.Context, step *ui.Step) error {
	if err := r.reach(nodestate.Pivoted); err != nil {
		return err
	}
	return r.RemoveTemporary(ctx, step)
}
