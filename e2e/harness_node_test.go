//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/hack/lab"
	"github.com/bootlet/bootlet/hack/labapi"
)

// A node's name holds its test process and a serial number.
const nodeNameFormat = "e2e-%d-%d"

// node is a lab node. Its methods take the test that they fail, so subtests can share it.
type node struct {
	*lab.Node
	lab *lab.Lab
}

type nodeOption func(*lab.Options)

// blank makes a node with no images, so that it has to pull them.
func blank(o *lab.Options) { o.Preloaded = false }

// ipv6Only makes a node with no IPv4 address.
func ipv6Only(o *lab.Options) { o.IPv6Only = true }

// newNode boots a node that has its images and no cluster. When the test ends the
// node is deleted, unless the test failed and BOOTLET_E2E_KEEP is set.
func newNode(t *testing.T, options ...nodeOption) *node {
	t.Helper()
	l, err := lab.Open(binDir)
	must(t, err)
	kind := lab.Options{Preloaded: true}
	for _, option := range options {
		option(&kind)
	}
	created, err := l.Create(t.Context(), freeName(t, l), kind)
	must(t, err)
	n := &node{Node: created, lab: l}
	t.Cleanup(func() {
		if t.Failed() {
			n.dump(t)
			if os.Getenv("BOOTLET_E2E_KEEP") != "" {
				t.Logf("kept until the next run: bin/lab exec -t %s -- bash", n.Name)
				return
			}
		}
		must(t, l.Delete(context.WithoutCancel(t.Context()), n.Name))
	})
	return n
}

func freeName(t *testing.T, l *lab.Lab) string {
	t.Helper()
	taken, err := l.Names()
	must(t, err)
	for serial := 1; ; serial++ {
		if name := fmt.Sprintf(nodeNameFormat, os.Getpid(), serial); !slices.Contains(taken, name) {
			return name
		}
	}
}

// subtest is t.Run, with diagnostics taken before the next subtest changes the node.
func (n *node) subtest(t *testing.T, name string, f func(t *testing.T)) bool {
	t.Helper()
	return t.Run(name, func(t *testing.T) {
		defer func() {
			if t.Failed() {
				n.dump(t)
			}
		}()
		f(t)
	})
}

// restConfig is the administrator's access to the node's API server. It cannot
// stream: run kubectl in the node for exec and port-forward.
func (n *node) restConfig(t *testing.T) *rest.Config {
	t.Helper()
	config, err := labapi.Config(n.lab, n.Node)
	must(t, err)
	return config
}

// client returns a clientset of restConfig, with a connection of its own.
func (n *node) client(t *testing.T) *kubernetes.Clientset {
	t.Helper()
	client, err := labapi.Client(n.lab, n.Node)
	must(t, err)
	return client
}
