package pivot

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const (
	// hopelessAfter failures a component is given up. The kubelet restarts it at once after the first, and late after that.
	hopelessAfter = 2
	crashPoll     = 500 * time.Millisecond
	logLines      = 8
)

// Unfit is the error of a component that does not work as it is specified.
type Unfit struct {
	Component string
	Err       error
}

func (u Unfit) Error() string { return u.Err.Error() }

// crashes are the failures since this run began to wait.
type crashes struct {
	since time.Time
	// apiUp is when the first wait ended. Until then, the API server's clients may exit for want of it.
	apiUp     time.Time
	seen      map[string]bool
	byPod     map[string]failures
	fallbacks int
}

// failures counts a pod's containers that have exited with an error, and those that could not be started.
type failures struct{ exits, starts int }

func (f failures) with(ended cri.Details) failures {
	switch {
	case ended.ExitCode == 0:
	case ended.Started:
		f.exits++
	default:
		f.starts++
	}
	return f
}

// hopeless excuses one failed start: a kubelet that gives up the seat cancels the starts that it has begun.
func (f failures) hopeless() bool { return f.exits+max(f.starts-1, 0) >= hopelessAfter }

// Watched gives a step its deadline, and ends it as soon as a component plainly cannot start.
func (p *Pivot) Watched(timeout time.Duration, do func(context.Context, *ui.Step) error) func(context.Context, *ui.Step) error {
	return func(ctx context.Context, step *ui.Step) error {
		table := seatdir.Open(p.Node, p.Settings, p.Runtime)
		if p.crashes.since.IsZero() {
			p.crashes = crashes{since: time.Now(), seen: map[string]bool{}, byPod: map[string]failures{}, fallbacks: table.Look().Fallbacks}
		} else if p.crashes.apiUp.IsZero() {
			p.crashes.apiUp = time.Now()
		}
		ctx, expire := context.WithTimeout(ctx, timeout)
		defer expire()
		ctx, fail := context.WithCancelCause(ctx)
		watching := make(chan struct{})
		go func() {
			defer close(watching)
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(p.Settings.Seat.Stretch(crashPoll)):
				}
				if err := p.findCrash(ctx, table.Look()); err != nil {
					fail(err)
				}
			}
		}()
		err := do(ctx, step)
		fail(nil)
		<-watching
		return err
	}
}

func (p *Pivot) findCrash(ctx context.Context, seat seatdir.View) error {
	if times := seat.Fallbacks - p.crashes.fallbacks; times >= hopelessAfter {
		return crashed("the kubelet", "kubelet", times, systemd.LastLines(ctx, nodestate.KubeletUnit, logLines))
	}
	containers, _ := p.Runtime.Containers(ctx, names.Namespace) // the waits report a runtime that is away
	for _, c := range containers {
		field, ours := p.settingOf(c)
		since := p.crashes.since
		if c.Name != "etcd" && c.Name != names.APIServer {
			since = p.crashes.apiUp
		}
		if !ours || !c.Exited || p.crashes.seen[c.ID] || since.IsZero() || c.Created.Before(since) {
			continue
		}
		details, err := p.Runtime.Inspect(ctx, c.ID)
		if err != nil {
			continue
		}
		p.crashes.seen[c.ID] = true
		pod := p.crashes.byPod[c.PodUID].with(details)
		p.crashes.byPod[c.PodUID] = pod
		if pod.hopeless() {
			return Unfit{c.Name, crashed(c.Name, field, pod.exits+pod.starts, details.LastLines(logLines))}
		}
	}
	return nil
}

// settingOf names the part of the Cluster file that shapes one of bootlet's own containers.
func (p *Pivot) settingOf(c cri.Container) (field string, ours bool) {
	field, ours = map[string]string{
		"etcd": "etcd", names.APIServer: "apiServer", names.ControllerManager: "controllerManager", names.Scheduler: "scheduler",
		names.Kubelet: "kubelet", names.Controller: "", "kube-proxy": "kubeProxy", "coredns": "",
	}[c.Name]
	return field, ours && strings.HasPrefix(strings.TrimPrefix(c.PodName, names.TemporaryPrefix), c.Name+"-")
}

func crashed(component, field string, times int, lines []string) error {
	fix := "mend the cause, then run the same command again"
	if field != "" {
		fix = fmt.Sprintf("check %s in the Cluster file, then run the same command again", field)
	}
	lines = slices.Insert(lines, 0, fmt.Sprintf("it failed %d times; last lines:", times))
	return fmt.Errorf("%s cannot start\n%s\n%s", component, strings.Join(lines, "\n  "), fix)
}
