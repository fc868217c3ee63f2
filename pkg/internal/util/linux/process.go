package linux

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// stopGrace is how long a kubelet gets to exit after SIGTERM. It needs under a tenth of a second.
const stopGrace = 2 * time.Second

// Process identifies a process by its pid and its start time, since pids are reused.
type Process struct {
	PID int `json:"pid"`
	// Start is in clock ticks since boot, in decimal.
	Start string `json:"start"`
}

// FindProcess returns the process that has this pid at present. Start is empty if there is none.
func FindProcess(pid int) Process {
	stat, err := readProcStat(pid)
	if err != nil {
		return Process{PID: pid}
	}
	return Process{PID: pid, Start: strconv.FormatUint(stat.Starttime, 10)}
}

func readProcStat(pid int) (procfs.ProcStat, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return proc.Stat()
}

// Alive reports whether the process still runs. A zombie does not.
func (p Process) Alive() bool {
	stat, err := readProcStat(p.PID)
	return err == nil && stat.State != "Z" && stat.State != "X" && strconv.FormatUint(stat.Starttime, 10) == p.Start
}

// WaitingForCPU reports whether one of the process's threads is runnable or waits for a disk. That distinguishes
// a slow process from a deadlocked or stopped one, which has no such thread.
func (p Process) WaitingForCPU() bool {
	threads, _ := procfs.AllThreads(p.PID) // a process that is gone has none
	return slices.ContainsFunc(threads, func(thread procfs.Proc) bool {
		stat, err := thread.Stat()
		return err == nil && (stat.State == "R" || stat.State == "D")
	})
}

// IsSuspended reports whether a signal or a debugger has stopped the process.
func (p Process) IsSuspended() bool {
	process, err := procfs.NewProc(p.PID)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && (stat.State == "T" || stat.State == "t")
}

// Signal sends a signal to the process, unless it has exited.
func (p Process) Signal(signal unix.Signal) {
	if p.Alive() {
		_ = unix.Kill(p.PID, signal) // it may have ended meanwhile
	}
}

// Stop sends SIGTERM, then SIGKILL after stopGrace, and returns when the process has exited.
func (p Process) Stop(ctx context.Context) error {
	p.Signal(unix.SIGTERM)
	for began := time.Now(); p.Alive(); time.Sleep(2 * time.Millisecond) {
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("the kubelet with pid %d is still there: %w", p.PID, err)
		}
		if time.Since(began) > stopGrace {
			p.Signal(unix.SIGKILL)
		}
	}
	return nil
}
