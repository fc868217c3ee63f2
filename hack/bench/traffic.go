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

const (
	// trafficNodes simulated Nodes make the large cluster. The pod ranges of a default cluster are enough for 256.
	trafficNodes = 200
	// comings is how often a Node comes and goes in each cluster.
	comings = 10
)

// traffic counts a worker's bytes while it is idle, and while Nodes come and go, before and after the cluster gains simulated Nodes.
func (c *cluster) traffic(ctx context.Context, window time.Duration) error {
	if err := c.countTraffic(ctx, small, window, 0); err != nil {
		return err
	}
	for i := range trafficNodes {
		if err := c.addSimulatedNode(ctx, i); err != nil {
			return err
		}
	}
	if err := c.awaitRoutes(ctx, trafficNodes); err != nil {
		return err
	}
	return c.countTraffic(ctx, large, window, trafficNodes)
}

// countTraffic takes both of traffic's samples in a cluster that has so many simulated Nodes.
func (c *cluster) countTraffic(ctx context.Context, side string, window time.Duration, simulated int) error {
	// The last of the previous step's work is not idling.
	if err := sleep(ctx, 10*time.Second); err != nil {
		return err
	}
	kib, err := kibDuring(c.worker, func() error { return sleep(ctx, window) })
	if err != nil {
		return err
	}
	c.figures.record(side, idleTraffic, kib/window.Minutes())
	kib, err = kibDuring(c.worker, func() error {
		for range comings {
			if err := c.comeAndGo(ctx, simulated); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		c.figures.record(side, churnTraffic, kib/comings)
	}
	return err
}

// comeAndGo adds one more to so many simulated Nodes, and removes it again. Each time it waits for the worker's routes.
func (c *cluster) comeAndGo(ctx context.Context, simulated int) error {
	if err := c.addSimulatedNode(ctx, simulated); err != nil {
		return err
	}
	if err := c.awaitRoutes(ctx, simulated+1); err != nil {
		return err
	}
	if err := c.client.CoreV1().Nodes().Delete(ctx, simulatedName(simulated), metav1.DeleteOptions{}); err != nil {
		return err
	}
	return c.awaitRoutes(ctx, simulated)
}

func (c *cluster) addSimulatedNode(ctx context.Context, i int) error {
	// A route needs an address on the lab's network. No node has these.
	const firstHost = 50
	address, node := c.worker.IP().As4(), simulatedNode(i)
	address[3] = byte(firstHost + i)
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: netip.AddrFrom4(address).String()}}
	_, err := c.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}

// awaitRoutes returns once the worker has a route to the first node, and to exactly so many others.
func (c *cluster) awaitRoutes(ctx context.Context, simulated int) error {
	script := fmt.Sprintf(`routes=$(ip -4 route | grep -o '^[0-9.]*/24 via' | sort -u | wc -l)
		echo $routes routes; [ $routes = %d ]`, simulated+1)
	return lab.PollEvery(ctx, "the worker's routes", waitTimeout, apiPollInterval, func(ctx context.Context) error {
		_, err := shell(ctx, c.worker, script)
		return err
	})
}

// kibDuring is what a node sends and receives while do runs.
func kibDuring(n *lab.Node, do func() error) (float64, error) {
	before, err := linkCounters(n)
	if err != nil {
		return 0, err
	}
	if err := do(); err != nil {
		return 0, err
	}
	after, err := linkCounters(n)
	return float64(after.RxBytes+after.TxBytes-before.RxBytes-before.TxBytes) / (1 << 10), err
}

func linkCounters(n *lab.Node) (eth0 procfs.NetDevLine, err error) {
	dir, err := n.ProcDir()
	if err != nil {
		return eth0, err
	}
	proc, err := procfs.NewFS(dir)
	if err != nil {
		return eth0, err
	}
	systemd, err := proc.Proc(1)
	if err != nil {
		return eth0, err
	}
	devices, err := systemd.NetDev()
	if err != nil {
		return eth0, err
	}
	eth0, found := devices["eth0"]
	if !found {
		return eth0, fmt.Errorf("%s has no eth0", n.Name)
	}
	return eth0, nil
}
