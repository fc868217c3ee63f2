package main

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/hack/lab"
)

// traffic counts an idle worker's bytes before and after the cluster gains simulated Nodes.
// Such a worker talks to nothing but the API, so its interface's counters serve.
func (c *cluster) traffic(ctx context.Context, window time.Duration) error {
	// The last of the previous step's work is not idling.
	rest := func() error { return sleep(ctx, 10*time.Second) }
	idle := func(side string) error {
		kib, err := kibDuring(c.worker, func() error { return sleep(ctx, window) })
		if err == nil {
			c.figures.record(side, idleTraffic, kib/window.Minutes())
		}
		return err
	}
	if err := rest(); err != nil {
		return err
	}
	if err := idle(small); err != nil {
		return err
	}
	kib, err := kibDuring(c.worker, func() error {
		if err := c.addSimulatedNodes(ctx); err != nil {
			return err
		}
		return rest()
	})
	if err != nil {
		return err
	}
	c.record(arrivalTraffic, kib)
	return idle(large)
}

// addSimulatedNodes returns once the worker has a route to each.
func (c *cluster) addSimulatedNodes(ctx context.Context) error {
	// A route needs an address on the lab's network. Nothing is sent to these.
	const firstHost = 50
	address := c.worker.IP().As4()
	for i := range fewNodes {
		node := simulatedNode(i)
		address[3] = byte(firstHost + i)
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: netip.AddrFrom4(address).String()}}
		if _, err := c.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	hasRoutes := fmt.Sprintf("routes=$(ip -4 route | grep -c '/.* via '); echo $routes routes; [ $routes -gt %d ]", fewNodes)
	return await(ctx, c.worker, "a route to each Node", hasRoutes)
}

// kibDuring is what a node sends and receives while do runs.
func kibDuring(n *lab.Node, do func() error) (float64, error) {
	before, err := networkBytes(n)
	if err != nil {
		return 0, err
	}
	if err := do(); err != nil {
		return 0, err
	}
	after, err := networkBytes(n)
	return float64(after-before) / (1 << 10), err
}

func networkBytes(n *lab.Node) (uint64, error) {
	dir, err := n.ProcDir()
	if err != nil {
		return 0, err
	}
	proc, err := procfs.NewFS(dir)
	if err != nil {
		return 0, err
	}
	systemd, err := proc.Proc(1)
	if err != nil {
		return 0, err
	}
	devices, err := systemd.NetDev()
	if err != nil {
		return 0, err
	}
	eth0, found := devices["eth0"]
	if !found {
		return 0, fmt.Errorf("%s has no eth0", n.Name)
	}
	return eth0.RxBytes + eth0.TxBytes, nil
}
