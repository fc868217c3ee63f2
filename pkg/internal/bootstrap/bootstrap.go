// Package bootstrap turns a blank host into a cluster's first node. It may be killed at any instant and run again.
package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/apply"
	"github.com/bootlet/bootlet/pkg/internal/atomicfile"
	"github.com/bootlet/bootlet/pkg/internal/config"
	"github.com/bootlet/bootlet/pkg/internal/cri"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/preflight"
	"github.com/bootlet/bootlet/pkg/internal/progress"
	"github.com/bootlet/bootlet/pkg/internal/revision"
)

// poll paces the waits on this host's own files, runtime and API server.
const poll = 100 * time.Millisecond

// Options say what to start.
type Options struct {
	AssetDir string
	// Render, if set, is rendered into AssetDir first.
	Render *config.Cluster
	// Timeout bounds each step that waits for the cluster. Downloads go on for as long as they make progress.
	Timeout time.Duration
	DryRun  bool
	Out     io.Writer
}

// run is one attempt. Each step fills in what the later ones need.
type run struct {
	Options
	cluster  config.Cluster
	record   record
	host     preflight.Facts
	settings node.Settings
	objects  []apply.Object
	runtime  *cri.Client
	kubelet  revision.Revision
	admin    *rest.Config
	client   kubernetes.Interface
	crashes  crashes
}

type step struct {
	name string
	// needed says whether it is still to be done, once the checks have read the host's record.
	needed bool
	do     func(context.Context, *progress.Step) error
}

// Run checks everything first, and changes nothing if that fails or the cluster is finished.
func Run(ctx context.Context, options Options) error {
	r := &run{Options: options}
	reporter := progress.New(r.Out)
	if err := reporter.Step("Check the host and the input", func(s *progress.Step) error { return r.check(ctx, s) }); err != nil {
		return err
	}
	defer r.runtime.Close()

	pivoting, finished := r.record.Phase == phaseStarted, r.record.Phase == phaseFinished
	steps := []step{
		{"Render " + r.AssetDir, pivoting && r.Render != nil, r.render},
		{"Install the kubelet, images and units", pivoting, r.install},
		{"Start the temporary control plane", pivoting, r.watched(r.startTemporary)},
		{"Apply the manifests", pivoting, r.watched(r.applyManifests)},
		{"Pivot to the self-hosted control plane and kubelet", pivoting, r.watched(r.awaitProof)},
		{"Remove the temporary control plane", !finished, r.watched(r.removeTemporary)},
		{"Check the cluster", true, r.watched(r.verify)},
	}
	if r.DryRun {
		return r.describe(steps)
	}
	unlock, err := lock()
	if err != nil {
		return err
	}
	defer unlock()
	if now, err := readRecord(r.cluster); err != nil || now.Phase != r.record.Phase {
		return errors.Join(errors.New("another bootlet has just changed this host: run the same command again"), err)
	}
	for _, s := range steps {
		if !s.needed {
			continue
		}
		if err := reporter.Step(s.name, func(p *progress.Step) error { return s.do(ctx, p) }); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(r.Out, "\nCluster %s is up. Use it with:\n\n  export KUBECONFIG=%s\n  kubectl get nodes\n", r.cluster.Name, node.AdminKubeconfig)
	return err
}

func (r *run) describe(steps []step) error {
	text := fmt.Sprintf("\nNothing was changed. For node %s (%s) and Kubernetes %s, the steps would be:\n",
		r.settings.Name, r.cluster.AdvertiseAddress(), r.cluster.KubernetesVersion)
	for _, s := range steps {
		if s.needed {
			text += "  " + s.name + "\n"
		}
	}
	_, err := io.WriteString(r.Out, text)
	return err
}

// lock keeps a second run out. The kernel frees it when this one dies.
func lock() (unlock func(), err error) {
	if err := atomicfile.MkdirAll(node.RunDir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(node.RunDir)
	if err != nil {
		return nil, err
	}
	if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return nil, errors.Join(errors.New("another bootlet is starting this host: wait for it to end"), dir.Close())
	}
	return func() { _ = dir.Close() }, nil
}
