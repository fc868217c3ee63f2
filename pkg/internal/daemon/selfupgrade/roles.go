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
	// runnerGrace lets a runner leave the seat, which counts against nothing.
	runnerGrace = 10 * time.Second
	logLines    = 4
)

// units come in the order in which a node needs them back. The runners of pods follow.
func (w *witness) units() []string {
	if w.settings.Adopted() {
		return []string{nodestate.KubeletUnit, nodestate.AgentUnit}
	}
	return []string{nodestate.ProxyUnit, nodestate.KubeletUnit, nodestate.AgentUnit}
}

// roles returns those that it has found, with an error too.
func (w *witness) roles(ctx context.Context) (roles []role, err error) {
	for _, unit := range w.units() {
		service, err := systemd.Describe(ctx, unit)
		if err != nil {
			return roles, err
		}
		roles = append(roles, w.withProcess(role{name: unit, ends: service.Restarts}, service.MainPID))
	}
	containers, err := w.runtime.Containers(ctx, names.Namespace)
	if err != nil {
		return roles, err
	}
	for _, c := range newestRunners(containers) {
		r := role{name: "the runner of pod " + c.PodName, ends: c.Attempt, container: c.ID}
		if c.Exited {
			r.ends++
		} else if c.Running {
			details, err := w.runtime.Inspect(ctx, c.ID)
			if err != nil {
				return roles, err
			}
			r = w.withProcess(r, details.PID)
		}
		roles = append(roles, r)
	}
	return roles, nil
}

// newestRunners is the last container of each kubelet pod.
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

func (w *witness) withProcess(r role, pid int) role {
	if process := linux.FindProcess(pid); process.Alive() {
		running, _ := os.Stat(fmt.Sprintf("/proc/%d/exe", pid)) // SameFile is false of what is gone
		candidate, _ := os.Stat(w.candidate)
		r.process, r.onCandidate = process, os.SameFile(running, candidate)
	}
	return r
}

// end leaves it to systemd or the kubelet to start a role again. So a unit that someone has stopped
// stays so, and kubelet.service's ExecStop spares the kubelet that has the seat.
func (w *witness) end(ctx context.Context, r role) error {
	if r.container != "" {
		return w.runtime.Stop(ctx, r.container, runnerGrace)
	}
	w.nudged = w.nudged && r.name != nodestate.AgentUnit
	ctx, cancel := context.WithTimeout(ctx, runnerGrace)
	defer cancel()
	if r.process.End(ctx) != nil {
		return fmt.Errorf("process %d of %s does not end", r.process.PID, r.name)
	}
	return nil
}

// lastWords is the end of a role's log, with each line on a new one.
func (w *witness) lastWords(ctx context.Context, r role) string {
	var lines []string
	if r.container != "" {
		details, _ := w.runtime.Inspect(ctx, r.container) // the log is only a help
		lines = details.LastLines(logLines)
	} else if r.name != "" {
		lines = systemd.LastLines(ctx, r.name, 3*logLines) // systemd has its say about each restart
	}
	var text strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&text, "\n  %.200s", line)
	}
	return text.String()
}
