package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/daemon/apiproxy"
	"github.com/bootlet/bootlet/pkg/internal/system/apihealth"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// publishServersJob returns the job that publishes all API servers for the nodes' proxies, and the healthy ones as
// the endpoints of the kubernetes Service. It calls changed when a server's health changes.
func (c *controller) publishServersJob(nodes kube.Cache[*corev1.Node], changed func()) func(context.Context) error {
	var monitor *apiproxy.Monitor
	return func(ctx context.Context) error {
		addresses := kube.ServersOf(nodes.List())
		if len(addresses) == 0 {
			return nil // some API server is running, so the published list is better than an empty one
		}
		if err := kube.Publish(ctx, c.client, names.ServersConfigMap, nodestate.ServersKey, addresses); err != nil {
			return err
		}
		if monitor == nil {
			serverCA := rest.TLSClientConfig{CAFile: serviceAccountDir + "/ca.crt", ServerName: "kubernetes"}
			trust, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: serverCA})
			if err != nil {
				return err
			}
			monitor = apiproxy.NewMonitor(trust, changed)
		}
		var backends []string
		for _, address := range addresses {
			backends = append(backends, config.APIServerAt(address))
		}
		monitor.SetBackends(ctx, backends)
		health := func(address string) apihealth.Health { return monitor.Health(config.APIServerAt(address)) }
		return c.publishEndpoints(ctx, func(published []string) []string { return endpointAddresses(addresses, published, health) })
	}
}

// endpointAddresses returns the addresses for the kubernetes Service: the ready servers, and those of unknown health that
// are published already. If that leaves none, it returns all, so that clients have something to try.
func endpointAddresses(addresses, published []string, health func(string) apihealth.Health) []string {
	healthy := slices.DeleteFunc(slices.Clone(addresses), func(address string) bool {
		state := health(address)
		return state != apihealth.Ready && (state != apihealth.Unknown || !slices.Contains(published, address))
	})
	if len(healthy) == 0 {
		return addresses
	}
	return healthy
}

// publishEndpoints writes the addresses that choose returns to the EndpointSlice and the Endpoints of the kubernetes Service.
func (c *controller) publishEndpoints(ctx context.Context, choose func(published []string) []string) error {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	const service, portName = "kubernetes", "https"
	client := c.client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault)
	slice, err := client.Get(ctx, service, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var published []string
	for _, endpoint := range slice.Endpoints {
		published = append(published, endpoint.Addresses...)
	}
	slice.Endpoints = nil
	slice.Ports = []discoveryv1.EndpointPort{{Name: new(portName), Port: new(int32(config.APIServerPort)), Protocol: new(corev1.ProtocolTCP)}}
	//nolint:staticcheck // Scrapers and network plugins still read the older Endpoints.
	subset := corev1.EndpointSubset{Ports: []corev1.EndpointPort{{Name: portName, Port: config.APIServerPort, Protocol: corev1.ProtocolTCP}}}
	for _, address := range choose(published) {
		ready := discoveryv1.EndpointConditions{Ready: new(true)}
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}, Conditions: ready})
		subset.Addresses = append(subset.Addresses, corev1.EndpointAddress{IP: address})
	}
	// The API stores nothing for an update that changes nothing.
	if _, err := client.Update(ctx, slice, metav1.UpdateOptions{}); err != nil {
		return err
	}
	older := c.client.CoreV1().Endpoints(metav1.NamespaceDefault)
	endpoints, err := older.Get(ctx, service, metav1.GetOptions{})
	if err != nil {
		return err
	}
	endpoints.Subsets = append(endpoints.Subsets[:0], subset)
	_, err = older.Update(ctx, endpoints, metav1.UpdateOptions{})
	return err
}
