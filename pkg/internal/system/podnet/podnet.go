// Package podnet sets up a node's share of the pod network: a bridge, and routes to the other nodes, direct or through VXLAN.
package podnet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// Config is what a node knows of the pod network.
type Config struct {
	Node string
	// NodeCIDRs are this node's pod ranges, and are empty until it is given some.
	// ClusterCIDRs hold every node's, and are empty where users bring their own pod network. Addresses are this node's own.
	NodeCIDRs, ClusterCIDRs, Addresses []string
	// ServiceCIDRs get a route if the host has none for them.
	ServiceCIDRs []string
	Routes       []Route
	// RoutesKnown says that Routes is complete, so that bootlet's other routes may be removed.
	RoutesKnown bool
	// Tunneled says, for the pod ranges that a Prober has tried, whether they are reached through VXLAN.
	Tunneled map[netip.Prefix]bool
}

// network is a Config's ranges and addresses, parsed.
type network struct {
	own, cluster, services []netip.Prefix
	addresses              []netip.Addr
}

// Sync makes the host match config, and changes nothing that is already right. A part that fails does not stop the others.
func Sync(ctx context.Context, config Config) error {
	n, err := parseNetwork(config)
	if err != nil {
		return err
	}
	if len(n.cluster) == 0 {
		return syncServiceRoutes(n)
	}
	// The CNI file is first because the node is not Ready without it.
	return errors.Join(syncCNI(n), syncServiceRoutes(n), syncPeers(ctx, n, config))
}

// Remove removes bootlet's pod network: its CNI config, its bridge, its record of pod addresses, its routes and its tunnels.
func Remove(ctx context.Context) error {
	return errors.Join(removeCNI(), syncPeers(ctx, network{}, Config{RoutesKnown: true}))
}

// Teardown undoes all of Sync.
func Teardown(ctx context.Context) error {
	return errors.Join(Remove(ctx), syncServiceRoutes(network{}))
}

func parseNetwork(config Config) (network, error) {
	own, ownErr := parseAll("node's pod range", config.NodeCIDRs, parseRange)
	cluster, clusterErr := parseAll("cluster's pod range", config.ClusterCIDRs, parseRange)
	services, servicesErr := parseAll("Service range", config.ServiceCIDRs, parseRange)
	addresses, addressErr := parseAll("node's address", config.Addresses, netip.ParseAddr)
	return network{own, cluster, services, addresses}, errors.Join(ownErr, clusterErr, servicesErr, addressErr)
}

// ownRange returns this node's pod range in the IP family of an address. It is not valid if the node has none.
func (n network) ownRange(ofFamily netip.Addr) netip.Prefix {
	if i := slices.IndexFunc(n.own, func(pods netip.Prefix) bool { return pods.Addr().Is4() == ofFamily.Is4() }); i >= 0 {
		return n.own[i]
	}
	return netip.Prefix{}
}

// ownAddress is ownRange for the node's address.
func (n network) ownAddress(ofFamily netip.Addr) netip.Addr {
	if i := slices.IndexFunc(n.addresses, func(own netip.Addr) bool { return own.Is4() == ofFamily.Is4() }); i >= 0 {
		return n.addresses[i]
	}
	return netip.Addr{}
}

func parseRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err
}

// parseAll parses each of texts, and joins the errors. what names a text in those.
func parseAll[T any](what string, texts []string, parse func(string) (T, error)) ([]T, error) {
	var values []T
	var problems []error
	for _, text := range texts {
		value, err := parse(text)
		if err != nil {
			problems = append(problems, fmt.Errorf("the %s %q is not valid: %w", what, text, err))
		}
		values = append(values, value)
	}
	return values, errors.Join(problems...)
}
