package controller

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/podnet"
)

func (c *controller) publishRoutes(ctx context.Context, nodes []*corev1.Node) error {
	return c.publish(ctx, names.RoutesConfigMap, podnet.RoutesKey, routesOf(nodes))
}

// routesOf leads each pod range to its node's first internal address of the same family.
func routesOf(nodes []*corev1.Node) []podnet.Route {
	routes := []podnet.Route{}
	for _, node := range nodes {
		for _, cidr := range node.Spec.PodCIDRs {
			pods, err := netip.ParsePrefix(cidr)
			if err != nil {
				continue
			}
			for _, address := range node.Status.Addresses {
				via, err := netip.ParseAddr(address.Address)
				if err == nil && address.Type == corev1.NodeInternalIP && via.Is4() == pods.Addr().Is4() {
					// A zone is free text, with which one node could fill the ConfigMap.
					routes = append(routes, podnet.Route{Node: node.Name, CIDR: cidr, Via: via.WithZone("").String()})
					break
				}
			}
		}
	}
	slices.SortStableFunc(routes, func(a, b podnet.Route) int { return cmp.Compare(a.Node, b.Node) })
	return routes
}
