package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	megabyte = 1_000_000

	// These are the steps of `recover` that read the backup. The first checks all of it.
	inspectStep = "Look at the host"
	restoreStep = "Restore etcd"

	traceFile = "/root/gctrace"
)

// A load is one size of etcd, and its backup.
type load struct {
	side, file string
	bytes      int64
	// values counts the ballast in the backup. It is zero until that is saved.
	values int64
}

// backup saves one cluster at two sizes, and then takes it back to each. So a recovery that fails costs no save.
func (c *cluster) backup(ctx context.Context) (err error) {
	if c.node, err = c.create(ctx, nodeName); err != nil {
		return err
	}
	if err := c.sh(ctx, "bootlet up"); err != nil {
		return err
	}
	loads := []*load{
		{side: smallEtcd, file: "/root/small.backup", bytes: 100 * megabyte},
		{side: largeEtcd, file: "/root/large.backup", bytes: 1000 * megabyte},
	}
	for _, l := range loads {
		err = errors.Join(err, attempt(ctx, "saving the "+l.side, func() error { return c.timeSave(ctx, l) }))
	}
	for _, l := range loads {
		if l.values > 0 {
			err = errors.Join(err, attempt(ctx, "restoring the "+l.side, func() error { return c.timeRestore(ctx, l) }))
		}
	}
	return err
}

func (c *cluster) timeSave(ctx context.Context, l *load) error {
	values, err := askInside[int64](ctx, c.node, taskFill, fmt.Sprint(l.bytes))
	if err != nil {
		return err
	}
	out, took, err := c.traced(ctx, "bootlet backup save -o json "+l.file)
	if err != nil {
		return err
	}
	l.values = values
	var summary struct{ SnapshotSize int64 }
	if err := json.Unmarshal([]byte(out), &summary); err != nil {
		return fmt.Errorf("the backup's summary: %w", err)
	}
	c.figures.record(l.side, snapshotSize, float64(summary.SnapshotSize)/megabyte)
	c.figures.record(l.side, saveTime, took.Seconds())
	return c.recordHeap(l.side, saveHeap)
}

func (c *cluster) timeRestore(ctx context.Context, l *load) error {
	out, _, err := c.traced(ctx, recoverBackup+l.file)
	if err != nil {
		return err
	}
	printSteps(out)
	// Filling to no size only counts.
	values, err := askInside[int64](ctx, c.node, taskFill, "0")
	if err != nil {
		return err
	}
	if values != l.values {
		return fmt.Errorf("etcd holds %d values, and held %d at the backup", values, l.values)
	}
	seconds, err := stepSeconds(out, inspectStep, restoreStep)
	if err == nil {
		c.figures.record(l.side, restoreTime, seconds)
	}
	return errors.Join(err, c.recordHeap(l.side, recoverHeap))
}

// traced times a bootlet command on a disk at rest, and leaves its garbage collections in traceFile.
func (c *cluster) traced(ctx context.Context, command string) (out string, took time.Duration, err error) {
	// A recovery needs no healthy cluster, and may follow one that failed.
	if err := c.sh(ctx, "bootlet status --wait --timeout 1m"); err != nil {
		fmt.Fprintln(os.Stderr, "  going on in a cluster that is not healthy:", err)
	}
	if err := c.sh(ctx, "sync -f /"); err != nil {
		return "", 0, err
	}
	start := time.Now()
	out, err = shell(ctx, c.node, fmt.Sprintf("GODEBUG=gctrace=1 %s 2>%s || { grep -v '^gc ' %[2]s; exit 1; }", command, traceFile))
	return out, time.Since(start), err
}

func (c *cluster) recordHeap(side string, name figure) error {
	trace, err := c.node.ReadFile(traceFile)
	if err != nil {
		return err
	}
	peak, err := peakHeapMiB(string(trace))
	if err == nil {
		c.figures.record(side, name, peak)
	}
	return err
}
