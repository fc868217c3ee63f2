package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
)

// syncNetworkJob returns the job that configures the pod network from the Node's pod CIDRs and the published routes.
func (a *agent) syncNetworkJob() func(context.Context) error {
	var synced podnet.Config
	var syncedAt time.Time
	setup, _ := a.node.Setup() // without it, the Services get no route
	return func(ctx context.Context) error {
		config := podnet.Config{
			Node: a.settings.Name, ClusterCIDRs: a.settings.PodCIDRs, Addresses: a.settings.Addresses,
			ServiceCIDRs: setup.Cluster.Network.ServiceCIDRs, Tunneled: a.prober.Tunneled(),
		}
		// Tunnels need the node's own range, so the routes count only once that is known too.
		if own, known := a.api.ownNode(); known {
			config.NodeCIDRs = own.Spec.PodCIDRs
			if configMap, known := a.api.connection.Load().routes.One(); known {
				routes, err := podnet.ParseRoutes(configMap)
				config.Routes, config.RoutesKnown = routes, err == nil
			}
		}
		// An unchanged config is skipped, since the Node changes often.
		if !a.routesLost.Swap(false) && reflect.DeepEqual(config, synced) && time.Since(syncedAt) < recheckEvery {
			return nil
		}
		defer a.pathsDue.Raise()
		synced = podnet.Config{}
		if err := podnet.Sync(ctx, config); err != nil {
			return err
		}
		synced, syncedAt = config, time.Now()
		return nil
	}
}

// watchRoutes has the pod network set up again as soon as a route is removed.
func (a *agent) watchRoutes(ctx context.Context) error {
	return podnet.WatchRoutes(ctx, func() {
		a.routesLost.Store(true)
		a.networkDue.Raise()
	})
}

// probePaths is the job that finds out which other nodes need a tunnel.
func (a *agent) probePaths(ctx context.Context) time.Duration {
	return a.prober.Probe(ctx, a.networkDue.Raise)
}
