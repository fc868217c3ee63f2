//go:build e2e

package framework

import (
	"context"
	"fmt"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

// CutPower cuts the power. Unsynced writes are lost.
func (n *Node) CutPower(t *testing.T) {
	t.Helper()
	Must(t, n.Cut(t.Context()))
}

// Shutdown powers the node off cleanly.
func (n *Node) Shutdown(t *testing.T) {
	t.Helper()
	Must(t, n.Node.Shutdown(t.Context()))
}

// Boot powers the node on, and returns when the container runtime is up.
func (n *Node) Boot(t *testing.T) {
	t.Helper()
	Must(t, n.Node.Boot(t.Context()))
}

// PowerCycleOffline cuts the power and boots the node again. It first stops the registry and the file server until the test
// ends, so that the node cannot download anything.
func (n *Node) PowerCycleOffline(t *testing.T) {
	t.Helper()
	n.StopServices(t, lab.Registry, lab.FileServer)
	n.CutPower(t)
	n.Boot(t)
}

// Partition drops the node's traffic, including that of its API clients in this process, until Heal or the end of the test.
// Commands still run in the node.
func (n *Node) Partition(t *testing.T) {
	t.Helper()
	Must(t, n.Node.Partition())
	t.Cleanup(func() { n.Heal(t) })
}

// Heal ends a Partition.
func (n *Node) Heal(t *testing.T) {
	t.Helper()
	Must(t, n.Node.Heal())
}

// StopServices stops the registry, file server or DNS that all nodes share, until StartServices, the end of the test or the
// next NewNode.
func (n *Node) StopServices(t *testing.T, services ...lab.Service) {
	t.Helper()
	t.Cleanup(func() { n.StartServices(t, services...) })
	for _, service := range services {
		Must(t, n.Lab.Stop(t.Context(), service))
	}
}

// StartServices starts services that StopServices has stopped.
func (n *Node) StartServices(t *testing.T, services ...lab.Service) {
	t.Helper()
	for _, service := range services {
		Must(t, n.Lab.Start(context.WithoutCancel(t.Context()), service))
	}
}

// ExpectSurvivesPowerCut cuts the power just after a write to the API. It checks that the write is kept, and that the control
// plane's pods replace their checkpoints again.
func (n *Node) ExpectSurvivesPowerCut(t *testing.T) {
	t.Helper()
	n.Sh(t, "kubectl create configmap acknowledged")
	n.PowerCycleOffline(t)
	n.WaitFor(t, "the API", "kubectl get configmap acknowledged")
	n.WaitHealthy(t)
	n.ExpectOutput(t, ListStaticPods, "etcd.yaml")
}

// SignalContainer returns a script that signals the process of each running container of that name.
func SignalContainer(signal, name string) string {
	return fmt.Sprintf(`kill -%s $(crictl ps -q --name '^%s$' | xargs -n1 crictl inspect -o go-template --template '{{.info.pid}}')`,
		signal, name)
}
