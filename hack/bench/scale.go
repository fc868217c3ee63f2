package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	fewNodes  = 500
	manyNodes = 5000
)

// pacing is what the controller spent on one change.
type pacing struct {
	Took             time.Duration
	CPUSeconds       float64
	PeakMiB, IdleMiB float64
	Calls            int
}

// scale runs the controller against an API server of its own for each size, in a node that has no cluster.
func (c *cluster) scale(ctx context.Context) error {
	n, err := c.create(ctx, nodeName)
	if err != nil {
		return err
	}
	programs := map[string]string{"etcd": "etcd/server", "kube-apiserver": "kubernetes-" + lab.DefaultVersion() + "/kube-apiserver"}
	for name, part := range programs {
		if err := copyProgram(ctx, n, filepath.Join(binDir, "parts", part), name); err != nil {
			return err
		}
	}
	for _, size := range []struct {
		side  string
		nodes int
	}{{small, fewNodes}, {large, manyNodes}} {
		fmt.Fprintf(os.Stderr, " %d nodes\n", size.nodes)
		spent, err := askInside[pacing](ctx, n, taskScale, fmt.Sprint(size.nodes))
		if err != nil {
			return err
		}
		c.figures.record(size.side, paceTime, spent.Took.Seconds())
		c.figures.record(size.side, paceCPU, spent.CPUSeconds)
		c.figures.record(size.side, paceMemory, spent.PeakMiB-spent.IdleMiB)
		c.figures.record(size.side, paceCalls, float64(spent.Calls))
	}
	return nil
}

// samplePacing takes the controller from an empty cluster, where it is idle, to one of so many nodes, and then through a change.
func samplePacing(ctx context.Context, nodes int) (spent pacing, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*waitTimeout, fmt.Errorf("not done within %s", 2*waitTimeout))
	defer cancel()
	plane, ctx, err := newBarePlane(ctx)
	if err != nil {
		return spent, err
	}
	defer func() { err = plane.stop(ctx, err) }()
	if err := plane.startAPI(ctx); err != nil {
		return spent, err
	}
	controller, err := plane.startController(ctx)
	if err != nil {
		return spent, err
	}
	spent.IdleMiB = anonymousMiB(controller)
	sim, err := newSimulator(ctx, plane.client, nodes)
	if err != nil {
		return spent, err
	}
	if err := sim.populate(ctx); err != nil {
		return spent, fmt.Errorf("adding the nodes: %w", err)
	}

	cpuBefore, callsBefore, err := plane.spentBy(controller)
	if err != nil {
		return spent, err
	}
	start, changed := time.Now(), make(chan error, 1)
	go func() { changed <- sim.change(ctx) }()
	for running := true; running; {
		spent.PeakMiB = max(spent.PeakMiB, anonymousMiB(controller))
		select {
		case err = <-changed:
			running = false
		case <-time.After(50 * time.Millisecond):
		}
	}
	spent.Took = time.Since(start)
	if err != nil {
		return spent, fmt.Errorf("the change: %w", err)
	}
	cpu, calls, err := plane.spentBy(controller)
	spent.CPUSeconds, spent.Calls = cpu-cpuBefore, calls-callsBefore
	return spent, err
}
