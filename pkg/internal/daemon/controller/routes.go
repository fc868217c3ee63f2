package controller

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
)

// publishRoutes writes the routes to all pod CIDRs into the ConfigMap from which the agents install them.
func (c *controller) publishRoutes(ctx context.Context, nodes []*corev1.Node) error {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	configMaps := c.client.CoreV1().ConfigMaps(names.Namespace)
	current, err := configMaps.Get(ctx, names.RoutesConfigMap, metav1.GetOptions{})
	if err != nil {
		return err
	}
	patch, err := podnet.RoutesPatch(current, routesOf(nodes))
	if patch != nil {
		_, err = configMaps.Patch(ctx, current.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// routesOf routes each pod CIDR to its node's first internal address of the same family. A node that
// registers may name its own CIDR, so it gets no route for one that overlaps an older Node's.
func routesOf(nodes []*corev1.Node) []podnet.Route {
	routes := []podnet.Route{}
	taken := claimedCIDRs{}
	for _, node := range slices.SortedStableFunc(slices.Values(nodes), func(a, b *corev1.Node) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}) {
		for _, cidr := range node.Spec.PodCIDRs {
			pods, err := netip.ParsePrefix(cidr)
			if err != nil || !taken.claim(pods) {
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

// claimedCIDRs is true for each CIDR that a node has claimed, and false for each wider CIDR that contains a claimed one.
type claimedCIDRs map[netip.Prefix]bool

// claim adds a CIDR and reports true, unless the CIDR overlaps one that is claimed.
func (r claimedCIDRs) claim(wanted netip.Prefix) bool {
	if _, overlaps := r[wanted.Masked()]; overlaps {
		return false
	}
	for bits := range wanted.Bits() {
		if r[netip.PrefixFrom(wanted.Addr(), bits).Masked()] {
			return false
		}
	}
	for bits := range wanted.Bits() + 1 {
		r[netip.PrefixFrom(wanted.Addr(), bits).Masked()] = bits == wanted.Bits()
	}
	return true
}
