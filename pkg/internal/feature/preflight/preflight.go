// Package preflight finds out whether a host can run a cluster, and changes nothing.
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

// Run checks this host for a defaulted cluster. ca is the PEM of the cluster's CA, or nil.
// A host that already has that CA holds this cluster's own work, which is no leftover.
func Run(ctx context.Context, node nodestate.Node, cluster config.Cluster, role Role, ca []byte) Report {
	return newMachine(node).run(ctx, cluster, role, ca)
}

// inspection is one run. Checks run side by side, and each fact has one check that sets it.
type inspection struct {
	machine
	cluster config.Cluster
	role    Role
	kubelet kubeletChoices
	ca      []byte
	// own says that the host is already a node of this cluster, finished or not.
	own   bool
	facts Facts
}

// kubeletChoices are the settings of the user's kubelet config that depend on the host.
type kubeletChoices struct {
	FailSwapOn   bool    `json:"failSwapOn"`
	FailCgroupV1 bool    `json:"failCgroupV1"`
	ResolvConf   *string `json:"resolvConf"`
}

func (m machine) run(ctx context.Context, cluster config.Cluster, role Role, ca []byte) Report {
	in := &inspection{machine: m, cluster: cluster, role: role, ca: ca, own: pki.SameCertificate(ca, []byte(m.read(nodestate.CAFile)))}
	if role == Returning {
		in.role, in.own = ControlPlane, true
	}
	_ = json.Unmarshal(cluster.Kubelet.Config, &in.kubelet) // checkConfig reports a bad one
	in.facts.Proxy = m.proxyVariables()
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
	return Report{Facts: in.facts, Findings: slices.Concat(results...)}
}

func (in *inspection) runsEtcd() bool {
	return in.role == ControlPlane && in.cluster.Etcd.External == nil
}
