// Package runner wraps a candidate kubelet: it waits for the seat, and runs the kubelet while it holds the seat.
// The system kubelet and the kubelet pod differ only in their candidates.
package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// runtimePoll is how often the seat's holder checks a runtime that is down. No kubelet starts without one.
const runtimePoll = 50 * time.Millisecond

// runner is one process that competes for the seat, with the kubelet that it runs while it holds the seat.
type runner struct {
	name     string
	node     nodestate.Node
	settings nodestate.Settings
	runtime  *cri.Client
	seatDir  *seatdir.Dir
	binaries *binaryCache
	output   *logWriter
	log      *slog.Logger
	kubelet  *kubeletProcess
	// hostKubeletPending says that an adopted host's own kubelet has changed, and the pod must put it on trial.
	hostKubeletPending bool
}

func newRunner(node nodestate.Node, output *logWriter) (*runner, error) {
	settings, err := node.Settings()
	if err != nil {
		return nil, err
	}
	runtime, err := cri.Dial(settings.RuntimeSocket)
	if err != nil {
		return nil, err
	}
	return &runner{
		name: rand.Text(), node: node, settings: settings, runtime: runtime, seatDir: seatdir.Open(node, settings, runtime),
		binaries: newBinaryCache(node), output: output, log: slog.New(slog.NewTextHandler(output, nil)),
	}, nil
}

// runnerKind holds what differs between the system kubelet's runner and a pod's.
type runnerKind struct {
	// candidates is called before each decision.
	candidates func() []seatdir.Candidate
	// exitError ends the runner by returning an error.
	exitError  func(seatdir.View) error
	firstEvent seat.Event
}

// competeForSeat publishes the runner's candidates, and runs a kubelet whenever the runner holds the seat. It
// returns when ctx ends or exitError returns an error.
func (r *runner) competeForSeat(ctx context.Context, kind runnerKind) (err error) {
	candidateFile, watcher := r.seatDir.CandidateFile(r.name), r.seatDir.Watch(ctx)
	defer func() {
		err = errors.Join(err, r.seatDir.Leave(ctx, candidateFile))
		r.stopKubelet(ctx)
	}()

	event := kind.firstEvent
	var logged seat.Instant
	for ctx.Err() == nil {
		if err := candidateFile.Write(kind.candidates()); err != nil {
			return err
		}
		view, err := r.seatDir.Step(ctx, event)
		if err != nil {
			return err
		}
		if change := view.LastChange(); change.At != logged {
			r.log.Info(change.Message, "reason", change.Reason)
			logged = change.At
		}
		if err := kind.exitError(view); err != nil {
			return err
		}
		event = r.syncKubelet(ctx, view, watcher.Next(view))
	}
	return nil
}

// syncKubelet starts or stops this runner's kubelet as the view requires. Then it waits for an event of the
// kubelet, which it returns, or for a change of the seat.
func (r *runner) syncKubelet(ctx context.Context, view seatdir.View, changed <-chan struct{}) seat.Event {
	seated := view.Holder != nil && view.Holder.Runner == r.name
	if r.kubelet != nil && (!seated || r.kubelet.term != view.Holder.Term) {
		r.stopKubelet(ctx)
	}
	var event <-chan seat.Event
	var retry <-chan time.Time
	switch {
	case r.kubelet != nil:
		event = r.kubelet.events
	case seated && r.runtime.Ping(ctx) == nil:
		return r.startAndReport(ctx, view)
	case seated:
		retry = time.After(runtimePoll)
	}
	select {
	case latest := <-event:
		return latest
	case <-changed:
	case <-retry:
	case <-ctx.Done():
	}
	return seat.Event{}
}

// startAndReport starts the kubelet, and returns the event that tells the seat whether it started.
func (r *runner) startAndReport(ctx context.Context, view seatdir.View) seat.Event {
	holder := view.Holder
	err := r.launchSeated(ctx, view)
	switch {
	case err != nil && ctx.Err() == nil:
		return seat.Event{Type: seat.Exited, Term: holder.Term, Detail: "could not start: " + err.Error()}
	case r.kubelet == nil:
		return seat.Event{}
	}
	r.log.Info("started the kubelet", "pid", r.kubelet.process.PID, "version", holder.Version, "revision", holder.Revision)
	return seat.Event{Type: seat.Started, Term: holder.Term}
}

// launchSeated writes the config of the revision that holds the seat, and starts its kubelet.
func (r *runner) launchSeated(ctx context.Context, view seatdir.View) error {
	runs, isCandidate := view.HolderRevision()
	if !isCandidate {
		return errors.New("its revision is no longer kept")
	}
	path, err := r.binaries.path(runs.SHA256)
	if err != nil {
		return err
	}
	return r.seatDir.StartKubelet(ctx, view, func() (int, error) {
		if err := fsutil.WriteFile(configFile, runs.Config, 0o600); err != nil {
			return 0, err
		}
		root := cmp.Or(cmdline.Flags(runs.Args).Value("root-dir"), nodestate.KubeletRoot)
		if err := clearStaleManagerState(placementFile, root, runs); err != nil {
			r.log.Warn("the CPU and memory managers may find state of other settings", "error", err)
		}
		r.kubelet, err = startKubelet(ctx, view.Holder.Term, path, kubeletFlags(r.settings, runs), r.environment(), r.output)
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

func (r *runner) stopKubelet(ctx context.Context) {
	if r.kubelet != nil {
		_ = r.kubelet.process.Stop(context.WithoutCancel(ctx)) // fails only when its context ends
		r.kubelet = nil
	}
}
