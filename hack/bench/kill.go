package main

import (
	"context"
	"time"
)

// kill times bootlet's answer to kill -9. kubeadm's node gives the floor for it.
func (c *cluster) kill(ctx context.Context) error {
	if c.tool == kubeadm {
		return c.timeInside(ctx, bareStart, taskBareStart)
	}
	return c.timeInside(ctx, killed, taskKill)
}

func (c *cluster) hang(ctx context.Context) error { return c.timeInside(ctx, hung, taskHang) }

func (c *cluster) timeInside(ctx context.Context, name figure, task string) error {
	took, err := askInside[time.Duration](ctx, c.node, task)
	if err == nil {
		c.record(name, took.Seconds())
	}
	return err
}
