package selfupgrade

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

const (
	// runnerGrace lets a runner leave the seat cleanly, which does not count as a failure.
	runnerGrace = 10 * time.Second
	logLines    = 4
)

// units returns bootlet's units on this node, in the order in which a node needs them.
func (o *observer) units() []string {
	if o.settings.Adopted() {
		return []string{nodestate.KubeletUnit, nodestate.AgentUnit}
	}
	return []string{nodestate.ProxyUnit, nodestate.KubeletUnit, nodestate.AgentUnit}
}

// listDaemons returns bootlet's units and the runners of kubelet pods. With an error, it returns those that it has found so far.
func (o *observer) listDaemons(ctx context.Context) (daemons []daemon, err error) {
	for _, unit := range o.units() {
		service, err := systemd.Describe(ctx, unit)
		if err != nil {
			return daemons, err
		}
		daemons = append(daemons, o.withProcess(daemon{name: unit, exits: service.Restarts}, service.MainPID))
	}
	containers, err := o.runtime.Containers(ctx, names.Namespace)
	if err != nil {
		return daemons, err
	}
	for _, c := range newestRunners(containers) {
		r := daemon{name: "the runner of pod " + c.PodName, exits: c.Attempt, container: c.ID}
		if c.Exited {
			r.exits++
		} else if c.Running {
			details, err := o.runtime.Inspect(ctx, c.ID)
			if err != nil {
				return daemons, err
			}
			r = o.withProcess(r, details.PID)
		}
		daemons = append(daemons, r)
	}
	return daemons, nil
}

// newestRunners returns the newest container of each kubelet pod.
func newestRunners(containers []cri.Container) (newest []cri.Container) {
	for _, c := range containers {
		outdated := slices.ContainsFunc(containers, func(other cri.Container) bool {
			return other.PodUID == c.PodUID && other.Name == c.Name && other.Attempt > c.Attempt
		})
		if c.Name == names.Kubelet && strings.HasPrefix(c.PodName, names.Kubelet+"-") && !outdated {
			newest = append(newest, c)
		}
	}
	return newest
}

// withProcess returns the daemon with its process, and whether that runs the new build.
func (o *observer) withProcess(r daemon, pid int) daemon {
	if process := linux.FindProcess(pid); process.Alive() {
		running, _ := os.Stat(fmt.Sprintf("/proc/%d/exe", pid)) // SameFile is false for a missing file
		candidate, _ := os.Stat(o.candidate)
		r.process, r.onCandidate = process, os.SameFile(running, candidate)
	}
	return r
}

// stopDaemon stops a daemon's process, and leaves it to systemd or the kubelet to restart it. So a unit that someone has
// stopped stays stopped, and kubelet.service's ExecStop does not end the kubelet that holds the seat.
func (o *observer) stopDaemon(ctx context.Context, r daemon) error {
	if r.container != "" {
		return o.runtime.Stop(ctx, r.container, runnerGrace)
	}
	o.reportMarked = o.reportMarked && r.name != nodestate.AgentUnit
	ctx, cancel := context.WithTimeout(ctx, runnerGrace)
	defer cancel()
	if r.process.Stop(ctx) != nil {
		return fmt.Errorf("process %d of %s does not end", r.process.PID, r.name)
	}
	return nil
}

// logTail returns the last lines of a daemon's log, each indented on a new line.
func (o *observer) logTail(ctx context.Context, r daemon) string {
	var lines []string
	if r.container != "" {
		details, _ := o.runtime.Inspect(ctx, r.container) // the log is only a help
		lines = details.LastLines(logLines)
	} else if r.name != "" {
		lines = systemd.LastLines(ctx, r.name, 3*logLines) // systemd adds lines of its own for each restart
	}
	var text strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&text, "\n  %.200s", line)
	}
	return text.String()
}
