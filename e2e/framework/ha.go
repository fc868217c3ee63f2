//go:build e2e

package framework

import (
	"slices"
	"strings"
	"testing"
)

// HACluster is a cluster with several control-plane nodes.
type HACluster struct {
	// Servers are the control-plane nodes, in the order in which they joined.
	Servers []*Node
	// Worker is optional. Scenarios join it while there is one server, so that it has to learn of the others.
	Worker *Node
}

// AddServer joins a new control-plane node through the first one.
func (c *HACluster) AddServer(t *testing.T) {
	t.Helper()
	c.Servers = append(c.Servers, c.Servers[0].AddNode(t, "--control-plane"))
}

// ServersExcept returns all control-plane nodes but one.
func (c *HACluster) ServersExcept(lost *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Servers), func(n *Node) bool { return n == lost })
}

// WaitHealthy waits until every control-plane node is healthy, and just these nodes are the API's endpoints and etcd's members.
func (c *HACluster) WaitHealthy(t *testing.T) {
	t.Helper()
	for _, server := range c.Servers {
		server.WaitHealthy(t)
	}
	c.Servers[0].WaitForEndpoints(t, c.Servers...)
	c.Servers[0].WaitForOutput(t, "etcd's members", ListEtcdMembers, NodeNames(c.Servers...))
}

// WaitForEndpoints waits until the endpoints of the kubernetes Service are exactly these nodes.
func (n *Node) WaitForEndpoints(t *testing.T, nodes ...*Node) {
	t.Helper()
	var addresses []string
	for _, server := range nodes {
		addresses = append(addresses, server.IP().String())
	}
	slices.Sort(addresses)
	n.WaitForOutput(t, "the API's endpoints", "kubectl get endpointslice kubernetes -o jsonpath='{.endpoints[*].addresses[*]}'",
		strings.Join(addresses, " "))
}
