// Package runner wraps a candidate kubelet: it waits for the seat, and runs the kubelet while it has it.
// The system kubelet and the kubelet pod differ only in what they offer.
package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// runtimePoll is how often a holder looks for a runtime that is away. No kubelet starts without one.
const runtimePoll = 50 * time.Millisecond

type runner struct {
	name     string
	node     nodestate.Node
	settings nodestate.Settings
	runtime  *cri.Client
	table    *seatdir.Table
	binaries *binaries
	output   *output
	log      *slog.Logger
	kubelet  *kubelet
	// hostAsks says that an adopted host has a kubelet of its own for its pod to try.
	hostAsks bool
}

func newRunner(node nodestate.Node, output *output) (*runner, error) {
	settings, err := node.Settings()
	if err != nil {
		return nil, err
	}
	runtime, err := cri.Dial(settings.RuntimeSocket)
	if err != nil {
		return nil, err
	}
	return &runner{
		name: rand.Text(), node: node, settings: settings, runtime: runtime, table: seatdir.Open(node, settings, runtime),
		binaries: newBinaries(node), output: output, log: slog.New(slog.NewTextHandler(output, nil)),
	}, nil
}

// role is what tells the two kinds of runner apart.
type role struct {
	// offers is asked before each decision.
	offers func() []seatdir.Offer
	// verdict ends the runner by returning an error.
	verdict func(seatdir.View) error
	arrival seat.News
}

// run takes part in the seat until ctx ends or the role gives up.
func (r *runner) run(ctx context.Context, role role) (err error) {
	presence, watcher := r.table.Presence(r.name), r.table.Watch(ctx)
	defer func() {
		err = errors.Join(err, r.table.Leave(ctx, presence))
		r.endKubelet(ctx)
	}()

	news := role.arrival
	var logged seat.Instant
	for ctx.Err() == nil {
		if err := presence.Offer(role.offers()); err != nil {
			return err
		}
		view, err := r.table.Step(ctx, news)
		if err != nil {
			return err
		}
		if change := view.LastChange(); change.At != logged {
			r.log.Info(change.Message, "reason", change.Reason)
			logged = change.At
		}
		if err := role.verdict(view); err != nil {
			return err
		}
		news = r.act(ctx, view, watcher.Next(view))
	}
	return nil
}

// act makes this runner's kubelet match the view, then waits for something to happen.
func (r *runner) act(ctx context.Context, view seatdir.View, changed <-chan struct{}) seat.News {
	seated := view.Holder != nil && view.Holder.Runner == r.name
	if r.kubelet != nil && (!seated || r.kubelet.tenure != view.Holder.Tenure) {
		r.endKubelet(ctx)
	}
	var news <-chan seat.News
	var retry <-chan time.Time
	switch {
	case r.kubelet != nil:
		news = r.kubelet.news
	case seated && r.runtime.Ping(ctx) == nil:
		return r.startKubelet(ctx, view)
	case seated:
		retry = time.After(runtimePoll)
	}
	select {
	case latest := <-news:
		return latest
	case <-changed:
	case <-retry:
	case <-ctx.Done():
	}
	return seat.News{}
}

func (r *runner) startKubelet(ctx context.Context, view seatdir.View) seat.News {
	holder := view.Holder
	err := r.launch(ctx, view)
	switch {
	case err != nil && ctx.Err() == nil:
		return seat.News{Event: seat.Exited, Tenure: holder.Tenure, Detail: "could not start: " + err.Error()}
	case r.kubelet == nil:
		return seat.News{}
	}
	r.log.Info("started the kubelet", "pid", r.kubelet.process.PID, "version", holder.Version, "revision", holder.Revision)
	return seat.News{Event: seat.Started, Tenure: holder.Tenure}
}

func (r *runner) launch(ctx context.Context, view seatdir.View) error {
	runs, offered := view.Seated()
	if !offered {
		return errors.New("its revision is no longer kept")
	}
	path, err := r.binaries.path(runs.SHA256)
	if err != nil {
		return err
	}
	return r.table.Launch(ctx, view, func() (int, error) {
		if err := fsutil.WriteFile(configFile, runs.Config, 0o600); err != nil {
			return 0, err
		}
		root, _ := kubeletconfig.Flags(runs.Args).Get("root-dir")
		if err := clearPlacement(placementFile, cmp.Or(root, nodestate.KubeletRoot), runs); err != nil {
			r.log.Warn("the CPU and memory managers may find state of other settings", "error", err)
		}
		r.kubelet, err = startKubelet(ctx, view.Holder.Tenure, path, flags(r.settings, runs), r.environment(), r.output)
		if err != nil {
			return 0, err
		}
		go func(pid int) {
			if err := moveToKubeletCgroup(pid); err != nil {
				r.log.Warn("the kubelet stays in its runner's cgroup", "error", err)
			}
		}(r.kubelet.process.PID)
		return r.kubelet.process.PID, nil
	})
}

func (r *runner) endKubelet(ctx context.Context) {
	if r.kubelet != nil {
		_ = r.kubelet.process.End(context.WithoutCancel(ctx)) // fails only when its context ends
		r.kubelet = nil
	}
}
