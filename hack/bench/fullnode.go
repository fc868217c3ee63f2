package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	fullNodePods = 100
	// podsAtOnce keeps the machine's load down while the pods start.
	podsAtOnce = 5
	// endShims ends the runtime's shims one by one. Deleting a full node would otherwise wake 2,000 threads at once, which takes the
	// machine's load above 100.
	endShims = "systemctl stop containerd; for shim in $(pgrep containerd-shim); do kill -9 $shim || true; sleep 0.03; done"
)

// fullNode times a change of kubelets on a node with many pods: until the next kubelet is healthy, and until it has run a new pod.
func (c *cluster) fullNode(ctx context.Context) (err error) {
	if c.node, err = c.create(ctx, nodeName); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.sh(context.WithoutCancel(ctx), endShims)) }()
	if _, _, err := c.startCluster(ctx); err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(podsAtOnce)
	for i := 1; i < fullNodePods; i++ {
		group.Go(func() error { return c.runPod(groupCtx, webPod(fmt.Sprint("filler-", i), nil)) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := c.settle(ctx); err != nil {
		return err
	}
	before, err := runningContainers(ctx, c.node)
	if err != nil {
		return err
	}
	task := taskKill
	if c.tool == kubeadm {
		task = taskRestart
	}
	healthy, err := askInside[time.Duration](ctx, c.node, task)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := c.runPod(ctx, webPod("next", nil)); err != nil {
		return err
	}
	c.record(fullHealthy, healthy.Seconds())
	c.record(fullNextPod, (healthy + time.Since(start)).Seconds())
	if err := c.settle(ctx); err != nil {
		return err
	}
	after, err := runningContainers(ctx, c.node)
	if err == nil {
		c.record(fullRestarted, float64(len(missingFrom(after, before))))
	}
	return err
}
