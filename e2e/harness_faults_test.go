//go:build e2e

package e2e

import (
	"context"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

// cut cuts the power. Unsynced writes are lost.
func (n *node) cut(t *testing.T) {
	t.Helper()
	must(t, n.Cut(t.Context()))
}

// shutdown powers off cleanly.
func (n *node) shutdown(t *testing.T) {
	t.Helper()
	must(t, n.Shutdown(t.Context()))
}

// boot powers on, and returns when the runtime is up.
func (n *node) boot(t *testing.T) {
	t.Helper()
	must(t, n.Boot(t.Context()))
}

// partition drops the node's traffic, also that of its clients in this process,
// until heal or the end of the test. Commands still run in the node.
func (n *node) partition(t *testing.T) {
	t.Helper()
	must(t, n.Partition())
	t.Cleanup(func() { n.heal(t) })
}

func (n *node) heal(t *testing.T) {
	t.Helper()
	must(t, n.Heal())
}

// stopServices stops the registry, file server or DNS that all nodes share, until
// startServices, the end of the test or the next newNode.
func (n *node) stopServices(t *testing.T, services ...lab.Service) {
	t.Helper()
	t.Cleanup(func() { n.startServices(t, services...) })
	for _, service := range services {
		must(t, n.lab.Stop(t.Context(), service))
	}
}

func (n *node) startServices(t *testing.T, services ...lab.Service) {
	t.Helper()
	for _, service := range services {
		must(t, n.lab.Start(context.WithoutCancel(t.Context()), service))
	}
}

// survivePowerCut expects the last write to be kept, and the checkpoints to hand back to their pods.
func (n *node) survivePowerCut(t *testing.T) {
	t.Helper()
	n.sh(t, "kubectl create configmap acknowledged")
	n.powerCut(t)
	n.await(t, "the API", "kubectl get configmap acknowledged")
	n.awaitHealthy(t)
	n.expectOutput(t, staticPods, "etcd.yaml")
}
