package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
)

// syncNetwork returns the job that keeps the pod network as the Node and the routes say.
func (a *agent) syncNetwork() func(context.Context) error {
	var synced podnet.Config
	var syncedAt time.Time
	return func(ctx context.Context) error {
		config := podnet.Config{Node: a.settings.Name, ClusterCIDRs: a.settings.PodCIDRs, Addresses: a.settings.Addresses}
		if own, known := a.api.node(); known {
			config.NodeCIDRs = own.Spec.PodCIDRs
		}
		if configMap, known := a.api.connection.Load().routes.One(); known {
			routes, err := podnet.ParseRoutes(configMap)
			config.Routes, config.RoutesKnown = routes, err == nil
		}
		// The Node changes often, and looking at the firewall means running programs.
		if reflect.DeepEqual(config, synced) && time.Since(syncedAt) < recheckEvery {
			return nil
		}
		if err := podnet.Sync(ctx, config); err != nil {
			return err
		}
		synced, syncedAt = config, time.Now()
		return nil
	}
}
