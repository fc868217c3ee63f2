package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/bootlet/bootlet/hack/lab"
)

const agentUnit = "bootlet.service"

// idleSample is what all of a node's bootlet processes used in one window, and the anonymous memory of the kubelet beside them.
type idleSample struct {
	MiB, KubeletMiB, CPUPercent float64
	AgentBytes                  uint64
	OpenFiles                   int
}

// idle samples the control-plane node and the worker in the same window.
func (c *cluster) idle(ctx context.Context, window time.Duration) error {
	// The last of the join's work is not idling.
	if err := sleep(ctx, window/2); err != nil {
		return err
	}
	var server, worker idleSample
	group, ctx := errgroup.WithContext(ctx)
	for n, sample := range map[*lab.Node]*idleSample{c.node: &server, c.worker: &worker} {
		group.Go(func() (err error) {
			*sample, err = askInside[idleSample](ctx, n, taskIdle, window.String())
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	c.record(serverMemory, server.MiB)
	c.figures.record(kubeletSide, serverMemory, server.KubeletMiB)
	c.record(workerMemory, worker.MiB)
	c.figures.record(kubeletSide, workerMemory, worker.KubeletMiB)
	c.record(idleCPU, server.CPUPercent)
	c.record(agentBytes, float64(server.AgentBytes))
	return nil
}

func sampleIdle(ctx context.Context, window time.Duration) (idleSample, error) {
	before, err := readUsage(ctx)
	if err != nil {
		return idleSample{}, err
	}
	if err := sleep(ctx, window); err != nil {
		return idleSample{}, err
	}
	after, err := readUsage(ctx)
	if err != nil {
		return idleSample{}, err
	}
	if !slices.Equal(before.pids, after.pids) {
		return idleSample{}, fmt.Errorf("the node is not idle: bootlet's processes were %v and are %v", before.pids, after.pids)
	}
	kubelet, err := findKubelet()
	if err != nil {
		return idleSample{}, err
	}
	return idleSample{
		MiB: after.mib, KubeletMiB: anonymousMiB(kubelet), AgentBytes: after.agentBytes - before.agentBytes, OpenFiles: after.openFiles,
		CPUPercent: 100 * (after.cpuSeconds - before.cpuSeconds) / window.Seconds(),
	}, nil
}

// usage holds the present memory and open files of bootlet's processes, and their running totals.
type usage struct {
	pids            []int
	mib, cpuSeconds float64
	agentBytes      uint64
	openFiles       int
}

func readUsage(ctx context.Context) (u usage, err error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return u, err
	}
	for _, p := range all {
		if program, _ := p.Executable(); !strings.HasPrefix(filepath.Base(program), bootlet) {
			continue
		}
		stat, statErr := p.Stat()
		files, filesErr := p.FileDescriptorsLen()
		if err := errors.Join(statErr, filesErr); err != nil {
			return u, err
		}
		u.pids = append(u.pids, p.PID)
		u.openFiles += files
		u.mib += anonymousMiB(p)
		u.cpuSeconds += stat.CPUTime()
	}
	slices.Sort(u.pids)
	u.agentBytes, err = agentWrites(ctx)
	return u, err
}

// anonymousMiB returns a process's RssAnon. It leaves out the program's own pages, which its processes share and the kernel can
// reclaim. A process that has ended has none.
func anonymousMiB(p procfs.Proc) float64 {
	status, _ := p.NewStatus()
	return float64(status.RssAnon) / (1 << 20)
}

func agentWrites(ctx context.Context) (uint64, error) {
	out, err := exec.CommandContext(ctx, "systemctl", "show", "--value", "--property=MainPID", agentUnit).Output()
	if err != nil {
		return 0, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(out)))
	if err != nil {
		return 0, err
	}
	agent, err := procfs.NewProc(pid)
	if err != nil {
		return 0, fmt.Errorf("%s is not running: %w", agentUnit, err)
	}
	io, err := agent.IO()
	return io.WriteBytes, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
