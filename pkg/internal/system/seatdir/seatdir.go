// Package seatdir keeps the seat's state in a directory under /run that the runners and the agent share.
// Each of them can run seat.Decide on it under a lock, so the seat does not depend on any one process being alive.
package seatdir

import (
	"context"
	"os"
	"reflect"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

const (
	// lockTimeout bounds the wait for a process that was frozen while it held the lock.
	// Continuing without the lock is safe: the kubelet's own lock still keeps a second kubelet out.
	lockTimeout = 2 * time.Second
	// runtimeTimeout bounds the check of whether the runtime is up.
	runtimeTimeout = 2 * time.Second
)

// Dir is one process's handle on the seat's directory.
type Dir struct {
	dir     string
	durable statefile.File[seat.State]
	policy  seat.Policy
	runtime *cri.Client
	poll    time.Duration
	host    func(context.Context) seat.HostStatus
}

// Open returns a handle on this node's seat directory. It reads and creates nothing.
func Open(node nodestate.Node, settings nodestate.Settings, runtime *cri.Client) *Dir {
	return &Dir{
		dir:     node.Path(nodestate.RunDir, "seat"),
		durable: statefile.File[seat.State]{Dir: node.StateDirs(), Name: "seat.json", Version: 1},
		runtime: runtime,
		poll:    settings.Seat.ScaleDuration(fastPoll),
		policy: seat.Policy{
			StartDeadline: settings.Seat.TrialDeadline.Duration,
			HangTimeout:   settings.Seat.HangTimeout.Duration,
			MaxFailures:   settings.Seat.MaxFailures,
			FailureWindow: settings.Seat.FailureWindow.Duration,
		},
		host: func(ctx context.Context) seat.HostStatus {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), runtimeTimeout)
			defer cancel()
			shuttingDown := systemd.ShuttingDown(ctx)
			return seat.HostStatus{ShuttingDown: shuttingDown, RuntimeDown: runtime.Ping(ctx) != nil}
		},
	}
}

// sharedState is the content of the state file.
type sharedState struct {
	seat.State
	// Kubelet is the last kubelet that was started. It may be gone.
	Kubelet linux.Process `json:"kubelet,omitzero"`
}

// View is the content of the seat's directory at one instant.
type View struct {
	sharedState
	Candidates, Desired []Candidate
	Now                 seat.Instant
	// Recheck asks for another Step soon.
	Recheck bool
}

// HolderRevision returns the revision that the seat's holder runs, and whether its runner still lists that candidate.
func (v View) HolderRevision() (runs nodestate.Revision, listed bool) {
	for _, candidate := range v.Candidates {
		if v.Holder != nil && candidate.ID == v.Holder.ID && candidate.Runner == v.Holder.Runner {
			return candidate.Runs, true
		}
	}
	return runs, false
}

// Now reads the monotonic clock that all processes on the host share.
func Now() seat.Instant {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock always exists
	return seat.Instant(now.Nano())
}

func (d *Dir) stateFile() statefile.File[sharedState] {
	return statefile.File[sharedState]{Dir: statefile.Dir{d.dir}, Name: "state.json", Version: 1}
}

// Read reads the seat's state and candidates, without the lock. If the state in /run is lost, it starts from the one on disk.
func (d *Dir) Read() View {
	state, err := d.stateFile().Read()
	if err != nil {
		state.State, _ = d.durable.Read()
	}
	view := View{sharedState: state, Now: Now()}
	for _, candidate := range d.readCandidates() {
		if candidate.Desired {
			view.Desired = append(view.Desired, candidate)
		} else {
			view.Candidates = append(view.Candidates, candidate)
		}
	}
	return view
}

// Step decides who holds the seat, given an event that the caller has observed. It stores the result, and kills a hung kubelet.
func (d *Dir) Step(ctx context.Context, event seat.Event) (View, error) {
	// Most steps change nothing. They need neither the lock nor a check of the host.
	view := d.Read()
	if next, _ := d.decide(view, seat.HostStatus{}, event); reflect.DeepEqual(next.sharedState, view.sharedState) {
		return next, nil
	}
	host := d.host(ctx)
	err := d.withLock(func() error {
		var kill bool
		if view, kill = d.decide(d.Read(), host, event); kill {
			view.Kubelet.Signal(unix.SIGKILL)
		}
		return d.stateFile().Write(view.sharedState)
	})
	return view, err
}

// Leave removes a runner's candidates and gives up its seat. It does both under the lock: otherwise another process
// could find the runner gone, and count that as a failure.
func (d *Dir) Leave(ctx context.Context, file *CandidateFile) error {
	host := d.host(ctx)
	return d.withLock(func() error {
		file.remove()
		view := d.Read()
		var event seat.Event
		if view.Holder != nil && view.Holder.Runner == file.runner {
			event = seat.Event{Type: seat.Left, Term: view.Holder.Term}
		}
		view, _ = d.decide(view, host, event)
		return d.stateFile().Write(view.sharedState)
	})
}

// ResetFailures resets each candidate's failures to those in before. It decides once first, so that the loss of a runner
// which nobody has noticed yet is reset too.
func (d *Dir) ResetFailures(ctx context.Context, before seat.State) error {
	host := d.host(ctx)
	return d.withLock(func() error {
		view, _ := d.decide(d.Read(), host, seat.Event{})
		view.State = view.ResetFailures(before)
		return d.stateFile().Write(view.sharedState)
	})
}

// decide runs seat.Decide on a view. It returns the next view, and whether the kubelet must be killed.
func (d *Dir) decide(view View, host seat.HostStatus, event seat.Event) (next View, kill bool) {
	observation := seat.Observation{Host: host, Event: event}
	for _, candidate := range view.Candidates {
		observation.Candidates = append(observation.Candidates, candidate.Candidate)
	}
	state, actions := seat.Decide(d.policy, view.State, observation, view.Now)
	view.State, view.Recheck = state, actions.Recheck
	return view, actions.Kill
}

// StartKubelet stops the previous kubelet, and then calls start unless the seat has changed since view was read.
// start runs under the lock, so the state always names the only kubelet that may exist.
func (d *Dir) StartKubelet(ctx context.Context, view View, start func() (pid int, err error)) error {
	if err := view.Kubelet.Stop(ctx); err != nil {
		return err
	}
	return d.withLock(func() error {
		now := d.Read()
		if now.Holder == nil || now.Holder.Term != view.Holder.Term || now.Kubelet != view.Kubelet {
			return nil
		}
		pid, err := start()
		if err != nil {
			return err
		}
		now.Kubelet = linux.FindProcess(pid)
		return d.stateFile().Write(now.sharedState)
	})
}

// Persist stores the part of the state that must survive a reboot. It writes nothing if that is on disk already.
func (d *Dir) Persist(view View) error { return d.durable.Write(view.AfterReboot()) }

// withLock calls do while it holds the directory's lock, or without it if the lock is not freed in time.
func (d *Dir) withLock(do func() error) error {
	if err := fsutil.MkdirAll(d.dir, 0o700); err != nil {
		return err
	}
	dir, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	for began := time.Now(); time.Since(began) < lockTimeout; time.Sleep(time.Millisecond) {
		if fsutil.TryLock(dir) == nil {
			break
		}
	}
	return do()
}
