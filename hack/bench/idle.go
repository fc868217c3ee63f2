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
)

const agentUnit = "bootlet.service"

// idleSample is what all of a node's bootlet processes used in one window.
type idleSample struct {
	Processes           int
	PSSMiB, ProxyPSSMiB float64
	CPUPercent          float64
	// AgentBytes went to disk directly, and AgentLogLines by way of the journal.
	AgentBytes    uint64
	AgentLogLines int
}

// idle samples two windows in a row, so that growth shows.
func (c *cluster) idle(ctx context.Context, window time.Duration) error {
	// The last of the start-up's work is not idling.
	if err := sleep(ctx, window/2); err != nil {
		return err
	}
	for _, names := range [][2]figure{{firstPSS, firstCPU}, {secondPSS, secondCPU}} {
		sample, err := askInside[idleSample](ctx, c.node, taskIdle, window.String())
		if err != nil {
			return err
		}
		c.record(processes, float64(sample.Processes))
		c.record(names[0], sample.PSSMiB)
		c.record(names[1], sample.CPUPercent)
		c.record(agentBytes, float64(sample.AgentBytes))
		c.record(agentLogLines, float64(sample.AgentLogLines))
	}
	return nil
}

// idleWorker samples the memory of a node that has just joined.
func (c *cluster) idleWorker(ctx context.Context) error {
	// Each role gives back what it needed to start after 30 s.
	const startUp, window = 30 * time.Second, 10 * time.Second
	if err := sleep(ctx, startUp); err != nil {
		return err
	}
	sample, err := askInside[idleSample](ctx, c.worker, taskIdle, window.String())
	if err != nil {
		return err
	}
	if sample.ProxyPSSMiB == 0 {
		return errors.New("the worker runs no API proxy")
	}
	c.record(workerPSS, sample.PSSMiB)
	c.record(proxyPSS, sample.ProxyPSSMiB)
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
	return idleSample{
		Processes:     len(after.pids),
		PSSMiB:        float64(after.pss) / (1 << 20),
		ProxyPSSMiB:   float64(after.proxyPSS) / (1 << 20),
		CPUPercent:    100 * (after.cpuSeconds - before.cpuSeconds) / window.Seconds(),
		AgentBytes:    after.agentBytes - before.agentBytes,
		AgentLogLines: after.agentLogLines - before.agentLogLines,
	}, nil
}

// usage holds running totals.
type usage struct {
	pids                      []int
	pss, proxyPSS, agentBytes uint64
	cpuSeconds                float64
	agentLogLines             int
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
		memory, memoryErr := p.ProcSMapsRollup()
		args, argsErr := p.CmdLine()
		if err := errors.Join(statErr, memoryErr, argsErr); err != nil {
			return u, err
		}
		u.pids = append(u.pids, p.PID)
		u.pss += memory.Pss
		if slices.Contains(args, "api-proxy") {
			u.proxyPSS += memory.Pss
		}
		u.cpuSeconds += stat.CPUTime()
	}
	slices.Sort(u.pids)
	if u.agentBytes, err = agentWrites(ctx); err != nil {
		return u, err
	}
	log, err := exec.CommandContext(ctx, "journalctl", "--quiet", "--unit", agentUnit).Output()
	u.agentLogLines = strings.Count(string(log), "\n")
	return u, err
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
