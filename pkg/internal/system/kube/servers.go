package kube

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// ServersOf lists the address that each control-plane node's API server advertises.
func ServersOf(nodes []*corev1.Node) []string {
	var addresses []string
	for _, node := range nodes {
		if address, err := netip.ParseAddr(kubeobject.InternalIP(node)); err == nil && names.IsControlPlane(node.Labels) {
			addresses = append(addresses, address.WithZone("").String())
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// PublishServers tells the nodes where the API servers are, from outside the controller. The Node at own may be yet to come.
func PublishServers(ctx context.Context, client kubernetes.Interface, own string) error {
	list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: names.ControlPlaneLabel})
	if err != nil {
		return err
	}
	var nodes []*corev1.Node
	for i := range list.Items {
		nodes = append(nodes, &list.Items[i])
	}
	return Publish(ctx, client, names.ServersConfigMap, nodestate.ServersKey, slices.Compact(slices.Sorted(slices.Values(append(ServersOf(nodes), own)))))
}
