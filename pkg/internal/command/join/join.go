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
	// poll paces the waits that should end soon. slowPoll paces those for an API that is down, or for a person.
	poll     = 50 * time.Millisecond
	slowPoll = time.Second
)

// Options say what to join, and as what.
type Options struct {
	// Servers are host:port pairs. A join needs either these with Token and Pin, or CredentialsFile.
	Servers         []string
	Token           token.Token
	Pin             string
	CredentialsFile string
	// ControlPlane needs Key.
	ControlPlane bool
	Key          token.Key
	// Sources describe this host. The cluster supplies their Base.
	Sources config.Sources
	// FromBundle is used in place of registries and release sites, if it is set.
	FromBundle *bundle.Bundle
	// Timeout bounds each step that waits for the cluster.
	Timeout time.Duration
	DryRun  bool
	Out     io.Writer
	Verbose bool
}

// joiner is one attempt to join a cluster. Each step fills in what the later ones need.
type joiner struct {
	Options
	install.Host
	setup nodestate.SetupState
	api   apiServers
	// credential is the node's certificate and key. enrolled says that the host has it installed, and that its Node exists.
	credential pki.Pair
	enrolled   bool
	// nodeObject is the Node of a host that is enrolled.
	nodeObject *corev1.Node
	// keepsSettings says that the host has finished a join before, and has its settings and kubelet from that.
	keepsSettings bool
	// keys are the control plane's, by path. They are nil if the host has them already.
	keys         map[string][]byte
	podsReplaced bool
}

// Run joins this host to a cluster, or finishes an earlier attempt. It changes nothing on the host until the cluster has admitted it.
func Run(ctx context.Context, node nodestate.Node, options Options) (result install.Result, err error) {
	j := &joiner{Options: options}
	j.Node = node
	reporter := ui.NewReporter(j.Out).Verbose(j.Verbose)
	if !j.DryRun {
		unlock, err := host.Lock(ctx, j.Node, host.ShortLockWait)
		if err != nil {
			return result, err
		}
		defer unlock()
	}
	if j.setup, err = j.Node.Setup(); err != nil {
		return result, err
	}
	if j.setup.Role() == nodestate.ControlPlane && j.setup.Phase != nodestate.Finished {
		return result, hint.Errorf("this host has begun to start a cluster of its own").
			Fix("finish that with 'bootlet up', or destroy that cluster with 'bootlet reset'")
	}
	if err := reporter.Run(ctx, ui.Do("Find the cluster", j.discoverCluster).Within(j.Timeout), ui.Do("Check the host", j.check)); err != nil {
		return result, err
	}
	defer j.Runtime.Close()
	steps := []ui.Task{
		ui.If(!j.enrolled, "Enrol as "+j.Settings.Name, j.enrol).Within(j.Timeout),
		ui.Do("Install the kubelet, images and units", j.install),
		ui.Do("Start the kubelet", j.startKubelet).Within(j.Timeout),
		ui.If(j.ControlPlane, "Join the control plane", j.joinControlPlane).Within(j.Timeout),
	}
	// The join is recorded before this step, which may fail for a fault of the cluster's.
	verify := ui.Do("Check that pods work", j.waitForWorkloads).Within(j.Timeout)
	wasControlPlane := j.setup.Role() == nodestate.ControlPlane
	changes := !j.enrolled || !j.keepsSettings || j.ControlPlane && !wasControlPlane || j.HostInfo.RuntimeMissing
	result = j.NewResult(append(steps, verify), j.ControlPlane || wasControlPlane, changes)
	if result.DryRun = j.DryRun; j.DryRun {
		result.Summary = fmt.Sprintf("Nothing was changed, and the name was not asked for. For node %s (%s) of cluster %s, the steps would be:",
			j.Settings.Name, j.Cluster.AdvertiseAddress(), j.Cluster.Name)
	} else {
		result.Summary = fmt.Sprintf("Node %s has joined cluster %s.", j.Settings.Name, j.Cluster.Name)
		err = j.runSteps(ctx, reporter, steps, verify)
	}
	result.Warnings = reporter.Warnings()
	return result, err
}

// runSteps runs the steps, records the join as finished, and then runs verify.
func (j *joiner) runSteps(ctx context.Context, reporter *ui.Reporter, steps []ui.Task, verify ui.Task) error {
	if err := reporter.Run(ctx, steps...); err != nil {
		return err
	}
	j.setup.Phase = nodestate.Finished
	if err := j.Node.SetupFile().Write(j.setup); err != nil {
		return err
	}
	// On a worker, only the agent may remove JoinDir: it shows which keys an unfinished join has left.
	if j.setup.Role() != nodestate.Worker {
		if err := os.RemoveAll(j.Node.Path(install.JoinDir)); err != nil {
			return err
		}
	}
	return reporter.Run(ctx, verify)
}
