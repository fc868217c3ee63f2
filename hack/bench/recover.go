package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	heirName      = "bench-heir"
	recoverBackup = "bootlet recover --yes --backup "
)

// recovery sets the recovery of a cluster on a blank host against the `up` that made it.
func (c *cluster) recovery(ctx context.Context) (err error) {
	const file = "/root/cluster.backup"
	if c.node, err = c.create(ctx, nodeName); err != nil {
		return err
	}
	if err := c.timeToHealthy(ctx, upSide, c.node, "bootlet up"); err != nil {
		return err
	}
	if err := await(ctx, c.node, "every pod", podsReady); err != nil {
		return err
	}
	if err := c.sh(ctx, "bootlet backup save "+file); err != nil {
		return err
	}
	backup, err := c.node.ReadFile(file)
	if err != nil {
		return err
	}
	// A node that is only off keeps its address, so the heir gets another.
	if err := c.node.Cut(ctx); err != nil {
		return err
	}
	heir, err := c.create(ctx, heirName)
	if err != nil {
		return err
	}
	if err := heir.WriteFile(ctx, file, bytes.NewReader(backup), 0o600); err != nil {
		return err
	}
	return c.timeToHealthy(ctx, recoverSide, heir, recoverBackup+file)
}

func (c *cluster) timeToHealthy(ctx context.Context, side string, n *lab.Node, command string) error {
	start := time.Now()
	out, err := shell(ctx, n, command+" 2>&1")
	if err != nil {
		return err
	}
	printSteps(out)
	if _, err := shell(ctx, n, "bootlet status --wait"); err != nil {
		return fmt.Errorf("after %s: %w", side, err)
	}
	c.figures.record(side, blankHealthy, time.Since(start).Seconds())
	return nil
}
