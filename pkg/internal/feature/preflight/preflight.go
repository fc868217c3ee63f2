// Package preflight checks whether a host can run a node, and detects the host properties that the node's settings depend on. It
// changes nothing. To add a check, write a method of inspection and list it in runChecks.
package preflight

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
)

// Role is what the host is to run.
type Role int

// The roles.
const (
	ControlPlane Role = iota
	Worker
	// Returning is a control plane on a host whose files are known to be this cluster's, even with its CA lost.
	Returning
)

// Run runs all checks on this host for a defaulted cluster. ca is the PEM of the cluster's CA, or nil. If the host already
// has that CA, its files and ports are this cluster's own, and are not reported as leftovers.
func Run(ctx context.Context, node nodestate.Node, cluster config.Cluster, role Role, ca []byte) Report {
	return newMachine(node).runChecks(ctx, cluster, role, ca)
}

// KubeletFacts returns what a kubelet's config needs to know of this host. It leaves out what the checks find wrong.
func KubeletFacts(ctx context.Context, node nodestate.Node, cluster config.Cluster) HostInfo {
	in := &inspection{machine: newMachine(node), cluster: cluster, role: Worker, ownCluster: true}
	_ = json.Unmarshal(cluster.Kubelet.Config, &in.kubelet) // building the config reports a bad one
	for _, check := range []func(context.Context, *findings){in.checkRuntime, in.checkCgroups, in.checkMemory, in.checkResolver} {
		check(ctx, new(findings))
	}
	return in.info
}

// inspection holds the state of one preflight run. Checks run in parallel, so each field of info is set by only one check.
type inspection struct {
	machine
	cluster config.Cluster
	role    Role
	kubelet kubeletSettings
	ca      []byte
	// ownCluster says that the host is already a node of this cluster, whether or not its setup has finished.
	ownCluster bool
	info       HostInfo
}

// kubeletSettings are the settings of the user's kubelet config that depend on the host.
type kubeletSettings struct {
	FailSwapOn   bool    `json:"failSwapOn"`
	FailCgroupV1 bool    `json:"failCgroupV1"`
	ResolvConf   *string `json:"resolvConf"`
}

// runChecks runs all checks in parallel, and reports their findings in the order of the list.
func (m machine) runChecks(ctx context.Context, cluster config.Cluster, role Role, ca []byte) Report {
	in := &inspection{machine: m, cluster: cluster, role: role, ca: ca}
	in.ownCluster = pki.SameCertificate(ca, []byte(m.readFile(nodestate.CAFile)))
	if role == Returning {
		in.role, in.ownCluster = ControlPlane, true
	}
	_ = json.Unmarshal(cluster.Kubelet.Config, &in.kubelet) // checkConfig reports a bad one
	if in.info.Proxy = cluster.Proxy.Variables(); in.info.Proxy == nil {
		in.info.Proxy = m.proxyVariables()
	}
	checks := []struct {
		name string
		run  func(context.Context, *findings)
	}{
		{"config", in.checkConfig},
		{"system", in.checkSystem},
		{"runtime", in.checkRuntime},
		{"cgroups", in.checkCgroups},
		{"memory", in.checkMemory},
		{"swap", in.checkSwap},
		{"name", in.checkName},
		{"network", in.checkNetwork},
		{"ports", in.checkPorts},
		{"firewall", in.checkFirewall},
		{"resolver", in.checkResolver},
		{"proxy", in.checkProxy},
		{"clock", in.checkClock},
		{"disk", in.checkDisk},
		{"leftovers", in.checkLeftovers},
	}
	results := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			found := findings{check: check.name}
			check.run(ctx, &found)
			results[i] = found.list
		})
	}
	running.Wait()
	return Report{HostInfo: in.info, Findings: slices.Concat(results...)}
}

func (in *inspection) runsEtcd() bool {
	return in.role == ControlPlane && in.cluster.Etcd.External == nil
}
