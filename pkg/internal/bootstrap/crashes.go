package bootstrap

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/cri"
	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/progress"
	"github.com/bootlet/bootlet/pkg/internal/seattable"
	"github.com/bootlet/bootlet/pkg/internal/systemd"
)

const (
	// hopelessAfter failures a component is given up. The kubelet restarts it at once after the first, and late after that.
	hopelessAfter = 2
	crashPoll     = 500 * time.Millisecond
	logLines      = 8
)

// crashes are the failures since this run began to wait.
type crashes struct {
	since time.Time
	// apiUp is when the first wait ended. Until then, the API server's clients may exit for want of it.
	apiUp     time.Time
	seen      map[string]bool
	byPod     map[string]int
	fallbacks int
}

// watched gives a step its deadline, and ends it as soon as a component plainly cannot start.
func (r *run) watched(do func(context.Context, *progress.Step) error) func(context.Context, *progress.Step) error {
	return func(ctx context.Context, step *progress.Step) error {
		table := seattable.Open(r.Settings, r.Runtime)
		if r.crashes.since.IsZero() {
			r.crashes = crashes{since: time.Now(), seen: map[string]bool{}, byPod: map[string]int{}, fallbacks: table.Look().Fallbacks}
		} else if r.crashes.apiUp.IsZero() {
			r.crashes.apiUp = time.Now()
		}
		ctx, expire := context.WithTimeout(ctx, r.Timeout)
		defer expire()
		ctx, fail := context.WithCancelCause(ctx)
		watching := make(chan struct{})
		go func() {
			defer close(watching)
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(crashPoll):
				}
				if err := r.findCrash(ctx, table.Look()); err != nil {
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

func (r *run) findCrash(ctx context.Context, seat seattable.View) error {
	if failures := seat.Fallbacks - r.crashes.fallbacks; failures >= hopelessAfter {
		return crashed("the kubelet", "kubelet", failures, systemd.LastLines(ctx, node.KubeletUnit, logLines))
	}
	containers, _ := r.Runtime.Containers(ctx, names.Namespace) // the waits report a runtime that is away
	for _, c := range containers {
		field, ours := r.settingOf(c)
		since := r.crashes.since
		if c.Name != "etcd" && c.Name != names.APIServer {
			since = r.crashes.apiUp
		}
		if !ours || !c.Exited || r.crashes.seen[c.ID] || since.IsZero() || c.Created.Before(since) {
			continue
		}
		details, err := r.Runtime.Inspect(ctx, c.ID)
		if err != nil {
			continue
		}
		r.crashes.seen[c.ID] = true
		if details.ExitCode == 0 {
			continue
		}
		if r.crashes.byPod[c.PodUID]++; r.crashes.byPod[c.PodUID] >= hopelessAfter {
			return crashed(c.Name, field, r.crashes.byPod[c.PodUID], details.LastLines(logLines))
		}
	}
	return nil
}

// settingOf names the part of the Cluster file that shapes one of bootlet's own containers.
func (r *run) settingOf(c cri.Container) (field string, ours bool) {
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
