package linux

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// stopGrace is how long a kubelet gets to end by itself. It needs under a tenth of a second.
const stopGrace = 2 * time.Second

// Process names a process for good: a pid alone is used again.
type Process struct {
	PID   int    `json:"pid"`
	Start string `json:"start"`
}

// FindProcess names the process that has this pid now.
func FindProcess(pid int) Process {
	_, start := readStat(fmt.Sprintf("/proc/%d/stat", pid))
	return Process{PID: pid, Start: start}
}

// readStat gives the state and the start time, or nothing for a process that is gone.
func readStat(path string) (state, start string) {
	stat, _ := os.ReadFile(path)
	// The command's name comes before, in parentheses, and may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 {
		return "", ""
	}
	return fields[0], fields[19]
}

// Alive reports whether the process still runs.
func (p Process) Alive() bool {
	state, start := readStat(fmt.Sprintf("/proc/%d/stat", p.PID))
	return state != "" && state != "Z" && state != "X" && start == p.Start
}

// Starved reports whether one of its threads wants a CPU or waits for a disk.
// A deadlocked or stopped process has none.
func (p Process) Starved() bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.PID))
	for _, thread := range threads {
		if state, _ := readStat(thread); state == "R" || state == "D" {
			return true
		}
	}
	return false
}

func (p Process) Signal(signal unix.Signal) {
	if p.Alive() {
		_ = unix.Kill(p.PID, signal) // it may have ended meanwhile
	}
}

// End asks the process to stop, kills it if it does not, and returns when it is gone.
func (p Process) End(ctx context.Context) error {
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
