package main

import (
	"context"
	"time"

	"github.com/bootlet/bootlet/hack/lab"
)

const slowLinkBits = 100_000_000

// slowLink sets `up` on a bare node behind a slow link against the time that the link needs for the bytes that the node receives.
// Downloads that waited for each other, or for other work, would leave the link idle.
func (c *cluster) slowLink(ctx context.Context) (err error) {
	if c.node, err = c.createWith(ctx, nodeName, lab.Options{Bare: true}); err != nil {
		return err
	}
	if err := c.node.SetLinkFault(ctx, lab.LinkFault{BitsPerSecond: slowLinkBits}); err != nil {
		return err
	}
	before, err := linkCounters(c.node)
	if err != nil {
		return err
	}
	start := time.Now()
	out, err := shell(ctx, c.node, "bootlet up 2>&1")
	if err != nil {
		return err
	}
	took := time.Since(start)
	printSteps(out)
	after, err := linkCounters(c.node)
	if err != nil {
		return err
	}
	c.record(slowUp, took.Seconds())
	c.record(slowTransfer, float64(after.RxBytes-before.RxBytes)*8/slowLinkBits)
	return nil
}
