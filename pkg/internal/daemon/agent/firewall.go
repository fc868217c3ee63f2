package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/hostports"
	"github.com/bootlet/bootlet/pkg/internal/system/firewall"
)

// firewallCheckEvery is how soon a node with a firewall notices that a reload has removed bootlet's rules.
const firewallCheckEvery = 3 * time.Second

// syncFirewallJob returns the job that keeps the host's packet filters open for the node's ports and pods.
func (a *agent) syncFirewallJob() func(context.Context) time.Duration {
	var synced hostports.Rules
	var syncedAt time.Time
	var hasFirewall bool
	var lastProblem string
	return func(ctx context.Context) time.Duration {
		rules, known := a.firewallRules()
		if !known {
			// An earlier agent may have opened ports, and these rules would close them.
			if syncedAt.IsZero() && firewall.HasOpenPorts(a.node) {
				return firewallCheckEvery
			}
			rules = synced
			rules.PodRanges = hostports.For(config.Cluster{Network: config.Network{PodCIDRs: a.settings.PodCIDRs}}, false).PodRanges
		}
		if time.Since(syncedAt) >= recheckEvery || !reflect.DeepEqual(rules, synced) || hasFirewall && !firewall.IsIntact(rules) {
			var err error
			if hasFirewall, err = firewall.Sync(ctx, a.node, rules); err != nil {
				if err.Error() != lastProblem {
					a.log.Warn("could not set up the packet filter", "error", err)
				}
				lastProblem = err.Error()
				return firewallCheckEvery
			}
			synced, syncedAt, lastProblem = rules, time.Now(), ""
		}
		if hasFirewall {
			return a.settings.Seat.ScaleDuration(firewallCheckEvery)
		}
		return recheckEvery
	}
}

// firewallRules returns what the node's firewall must let through. It reports false if the node's setup cannot be read.
func (a *agent) firewallRules() (rules hostports.Rules, known bool) {
	setup, err := a.node.Setup()
	// A host that is joining the control plane has the keys, and needs etcd's ports, before it has the role.
	controlPlane := setup.Role() == nodestate.ControlPlane || a.node.Has(nodestate.PKIDir, "ca.key")
	return hostports.For(setup.Cluster, controlPlane), err == nil && setup.Role() != nodestate.Blank
}
