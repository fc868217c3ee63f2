// Package join makes a host a node of a running cluster. It may be killed at any instant and run again.
package join

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const (
	// poll paces the waits that should end soon; retry, those for an API that is away or a person who is.
	poll  = 50 * time.Millisecond
	retry = time.Second
)

// Options say what to join, and as what.
type Options struct {
	// Servers are host:port pairs. With Token and Pin they are one way in, and CredentialsFile is the other.
	Servers         []string
	Token           token.Token
	Pin             string
	CredentialsFile string
	// ControlPlane needs Key.
	ControlPlane bool
	Key          token.Key
	// Sources describe this host. The cluster supplies their Base.
	Sources config.Sources
	// FromBundle, if set, takes the place of registries and release sites.
	FromBundle *bundle.Bundle
	// Timeout bounds each step that waits for the cluster.
	Timeout time.Duration
	DryRun  bool
	Out     io.Writer
	Verbose bool
}

// run is one attempt. Each step fills in what the later ones need.
type run struct {
	Options
	install.Host
	setup nodestate.SetupState
	api   api
	// credential is the node's certificate and key. installed says that the host has just that one.
	credential pki.Pair
	installed  bool
	// live is the Node of a host that is enrolled.
	live *corev1.Node
	// keepsSettings says that the host has finished a join before, and has its settings and kubelet from that.
	keepsSettings bool
	// keys are those of a control plane, unless the host has them already.
	keys         map[string][]byte
	podsReplaced bool
}

// Run changes nothing on the host until the cluster has admitted it.
func Run(ctx context.Context, node nodestate.Node, options Options) (err error) {
	r := &run{Options: options}
	r.Node = node
	reporter := ui.NewReporter(r.Out).Verbose(r.Verbose)
	if !r.DryRun {
		unlock, err := host.Lock(ctx, r.Node, host.ShortLockWait)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if r.setup, err = r.Node.Setup(); err != nil {
		return err
	}
	if r.setup.Role() == nodestate.ControlPlane && r.setup.Phase != nodestate.Finished {
		return hint.Errorf("this host has begun to start a cluster of its own").
			Fix("finish that with 'bootlet up', or destroy that cluster with 'bootlet reset'")
	}
	if err := reporter.Run(ctx, ui.Do("Find the cluster", r.bounded(r.find)), ui.Do("Check the host", r.check)); err != nil {
		return err
	}
	defer r.Runtime.Close()
	steps := []ui.Task{
		ui.If(!r.installed, "Enrol as "+r.Settings.Name, r.bounded(r.enrol)),
		ui.Do("Install the kubelet, images and units", r.install),
		ui.Do("Start the kubelet", r.bounded(r.start)),
		ui.If(r.ControlPlane, "Join the control plane", r.bounded(r.joinControlPlane)),
	}
	if r.DryRun {
		_, err := fmt.Fprintf(r.Out,
			"\nNothing was changed, and the name was not asked for. For node %s (%s) of cluster %s, the steps would be:\n%s",
			r.Settings.Name, r.Cluster.AdvertiseAddress(), r.Cluster.Name, ui.List(steps))
		return err
	}
	if err := reporter.Run(ctx, steps...); err != nil {
		return err
	}
	r.setup.Phase = nodestate.Finished
	if err := r.Node.SetupFile().Write(r.setup); err != nil {
		return err
	}
	// On a worker, only the agent may remove it: it shows which keys an unfinished join has left.
	if r.setup.Role() != nodestate.Worker {
		if err := os.RemoveAll(r.Node.Path(install.JoinDir)); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(r.Out, "\nNode %s has joined cluster %s.\n", r.Settings.Name, r.Cluster.Name)
	return err
}

func (r *run) bounded(do func(context.Context, *ui.Step) error) func(context.Context, *ui.Step) error {
	return func(ctx context.Context, step *ui.Step) error {
		ctx, cancel := context.WithTimeout(ctx, r.Timeout)
		defer cancel()
		return do(ctx, step)
	}
}
