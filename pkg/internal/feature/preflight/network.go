package preflight

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// lookupTimeout is short because a slow resolver proves nothing, and is not worth a wait.
const lookupTimeout = 200 * time.Millisecond

// checkNetwork checks the node's addresses, the host's routes and the API's address.
func (in *inspection) checkNetwork(ctx context.Context, f *findings) {
	in.checkAddresses(f)
	in.checkRoutes(f)
	in.checkEndpoint(ctx, f)
	in.checkVirtualIP(ctx, f)
	network := in.cluster.Network
	f.okIfEmpty(fmt.Sprintf("node %s; pods %s; Services %s",
		strings.Join(in.cluster.Node.Addresses, ", "), strings.Join(network.PodCIDRs, ", "), strings.Join(network.ServiceCIDRs, ", ")))
}

// checkAddresses fails for each node address that no interface has.
func (in *inspection) checkAddresses(f *findings) {
	held, err := in.addresses()
	if err != nil {
		f.warn("this host's addresses cannot be listed: "+err.Error(), "check that ip address shows the node's")
		return
	}
	held = slices.DeleteFunc(held, func(address netip.Addr) bool { return !address.IsGlobalUnicast() })
	for _, text := range in.cluster.Node.Addresses {
		if address, err := netip.ParseAddr(text); err == nil && !slices.Contains(held, address) {
			f.fail(fmt.Sprintf("no interface has the node's address %s; this host has %v", address, held),
				"pass one of those with --node-address; an address in front of the host belongs in endpoint or extraSANs")
		}
	}
}

// checkRoutes checks that no route conflicts with the pod or Service ranges.
func (in *inspection) checkRoutes(f *findings) {
	routes, err := in.routes()
	if err != nil {
		f.warn("this host's routes cannot be listed: "+err.Error(), "check that ip route shows none within the cluster's ranges")
		return
	}
	services := parsePrefixes(in.cluster.Network.ServiceCIDRs)
	if in.ownCluster {
		return
	}
	// A route that is wider than a range, such as a VPN's 10.0.0.0/8, loses to the cluster's own.
	for _, r := range routes {
		for _, cidr := range parsePrefixes(in.cluster.Network.PodCIDRs) {
			if routeIsWithin(r, cidr) || cidr.Contains(r.Via) {
				f.fail(fmt.Sprintf("the pod range %s is in use by the route %s", cidr, describeRoute(r)),
					"choose other network.podCIDRs; if an old cluster left the interface, delete it with ip link delete "+r.Device)
			}
		}
		for _, cidr := range services {
			if (routeIsWithin(r, cidr) && r.To != cidr) || cidr.Contains(r.Via) {
				f.warn(fmt.Sprintf("the Service range %s overlaps the route %s: a Service may hide a host there", cidr, describeRoute(r)),
					"choose other network.serviceCIDRs")
			}
		}
	}
}

func routeIsWithin(r linux.Route, cidr netip.Prefix) bool {
	return r.To.Bits() >= cidr.Bits() && r.To.Overlaps(cidr)
}

func describeRoute(r linux.Route) string {
	if r.Via.IsValid() {
		return fmt.Sprintf("%s via %s dev %s", r.To, r.Via, r.Device)
	}
	return fmt.Sprintf("%s dev %s", r.To, r.Device)
}

// checkEndpoint warns if DNS says that the endpoint's host name does not exist.
func (in *inspection) checkEndpoint(ctx context.Context, f *findings) {
	name, _, err := net.SplitHostPort(in.cluster.Endpoint)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	_, err = in.lookupHost(ctx, name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		f.warn("the endpoint "+name+" does not resolve on this host", "add it to DNS or to /etc/hosts")
	}
}
