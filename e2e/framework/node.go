//go:build e2e

package framework

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/hack/lab"
	"github.com/bootlet/bootlet/hack/labapi"
)

// Node is a node of the lab. Each method takes the test that it may fail, so that subtests can share a node.
type Node struct {
	*lab.Node
	// Lab is the lab that the node belongs to.
	Lab *lab.Lab
}

// NodeOption changes the kind of node that NewNode creates.
type NodeOption func(*lab.Options)

// WithoutImages makes a node with no preloaded images, so that it has to pull them.
func WithoutImages(o *lab.Options) { o.Preloaded = false }

// IPv6Only makes a node with no IPv4 address.
func IPv6Only(o *lab.Options) { o.IPv6Only = true }

// NewNode boots a node that has its images and no cluster. When the test ends the
// node is deleted, unless the test failed and BOOTLET_E2E_KEEP is set.
func NewNode(t *testing.T, options ...NodeOption) *Node {
	t.Helper()
	l, err := lab.Open(BinDir)
	Must(t, err)
	kind := lab.Options{Preloaded: true}
	for _, option := range options {
		option(&kind)
	}
	created, err := l.Create(t.Context(), unusedNodeName(t, l), kind)
	Must(t, err)
	n := &Node{Node: created, Lab: l}
	t.Cleanup(func() {
		if t.Failed() {
			n.saveDiagnostics(t)
			if os.Getenv("BOOTLET_E2E_KEEP") != "" {
				t.Logf("kept until the next run: bin/lab exec -t %s -- bash", n.Name)
				return
			}
		}
		Must(t, l.Delete(context.WithoutCancel(t.Context()), n.Name))
	})
	return n
}

// NewWatchedNode is NewNode followed by ForbidTwoKubelets.
func NewWatchedNode(t *testing.T) *Node {
	t.Helper()
	n := NewNode(t)
	n.ForbidTwoKubelets(t)
	return n
}

// Subtest is t.Run, and saves the node's diagnostics on failure, before the next subtest changes the node.
func (n *Node) Subtest(t *testing.T, name string, f func(t *testing.T)) bool {
	t.Helper()
	return t.Run(name, func(t *testing.T) {
		defer func() {
			if t.Failed() {
				n.saveDiagnostics(t)
			}
		}()
		f(t)
	})
}

// RESTConfig returns the administrator's client config for the node's API server. It cannot stream: run kubectl in the node for
// exec and port-forward.
func (n *Node) RESTConfig(t *testing.T) *rest.Config {
	t.Helper()
	config, err := labapi.Config(n.Lab, n.Node)
	Must(t, err)
	return config
}

// Client returns a clientset for RESTConfig, with a connection of its own.
func (n *Node) Client(t *testing.T) *kubernetes.Clientset {
	t.Helper()
	client, err := labapi.Client(n.Lab, n.Node)
	Must(t, err)
	return client
}

// NodeNames returns the nodes' names, sorted and separated by spaces.
func NodeNames(nodes ...*Node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}
