// Package seatdir is where runners and the agent meet: files under /run, so that no one
// process has to be alive for the seat to be decided.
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
	// lockPatience bounds the wait for a participant that was frozen while it held the lock.
	// Going on without it is safe: the kubelet's own lock still keeps a second kubelet out.
	lockPatience = 2 * time.Second
	// runtimePatience is how long the runtime may take to show that it is there.
	runtimePatience = 2 * time.Second
)

// Table is one participant's access to the seat.
type Table struct {
	dir     string
	durable statefile.File[seat.State]
	policy  seat.Policy
	runtime *cri.Client
	host    func(context.Context) seat.Host
}

// Open returns this node's table.
func Open(node nodestate.Node, settings nodestate.Settings, runtime *cri.Client) *Table {
	return &Table{
		dir:     node.Path(nodestate.RunDir, "seat"),
		durable: statefile.File[seat.State]{Dir: node.StateDirs(), Name: "seat.json", Version: 1},
		runtime: runtime,
		policy: seat.Policy{
			StartDeadline: settings.Seat.TrialDeadline.Duration,
			HangTimeout:   settings.Seat.HangTimeout.Duration,
			MaxFailures:   settings.Seat.MaxFailures,
			FailureWindow: settings.Seat.FailureWindow.Duration,
		},
		host: func(ctx context.Context) seat.Host {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), runtimePatience)
			defer cancel()
			shuttingDown := systemd.ShuttingDown(ctx)
			return seat.Host{ShuttingDown: shuttingDown, RuntimeDown: runtime.Ping(ctx) != nil}
		},
	}
}

// shared is the content of the state file.
type shared struct {
	seat.State
	// Kubelet is the last kubelet that was started. It may be gone.
	Kubelet linux.Process `json:"kubelet,omitzero"`
}

// View is the table at one instant.
type View struct {
	shared
	Offers, Wishes []Offer
	Now            seat.Instant
	// Recheck asks for another Step soon.
	Recheck bool
}

// Seated is what the holder runs, while its runner still offers that.
func (v View) Seated() (runs nodestate.Revision, offered bool) {
	for _, offer := range v.Offers {
		if v.Holder != nil && offer.ID == v.Holder.ID && offer.Runner == v.Holder.Runner {
			return offer.Runs, true
		}
	}
	return runs, false
}

// Now reads the clock that the seat's instants are on.
func Now() seat.Instant {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock always exists
	return seat.Instant(now.Nano())
}

func (t *Table) file() statefile.File[shared] {
	return statefile.File[shared]{Dir: statefile.Dir{t.dir}, Name: "state.json", Version: 1}
}

// Look reads the table and changes nothing. Lost state starts afresh: the runners offer again.
func (t *Table) Look() View {
	state, err := t.file().Read()
	if err != nil {
		state.State, _ = t.durable.Read()
	}
	view := View{shared: state, Now: Now()}
	for _, offer := range t.offers() {
		if offer.Wish {
			view.Wishes = append(view.Wishes, offer)
		} else {
			view.Offers = append(view.Offers, offer)
		}
	}
	return view
}

// Step decides the seat, with news that only the caller has.
func (t *Table) Step(ctx context.Context, news seat.News) (View, error) {
	// Most steps change nothing. They need neither the lock nor a look at the host.
	view := t.Look()
	if next, _ := t.decide(view, seat.Host{}, news); reflect.DeepEqual(next.shared, view.shared) {
		return next, nil
	}
	host := t.host(ctx)
	err := t.locked(func() error {
		var kill bool
		if view, kill = t.decide(t.Look(), host, news); kill {
			view.Kubelet.Signal(unix.SIGKILL)
		}
		return t.file().Write(view.shared)
	})
	return view, err
}

// Leave withdraws a runner's offers. The others never see it gone without having left,
// which they would count as a failure.
func (t *Table) Leave(ctx context.Context, presence *Presence) error {
	host := t.host(ctx)
	return t.locked(func() error {
		presence.withdraw()
		view := t.Look()
		var news seat.News
		if view.Holder != nil && view.Holder.Runner == presence.runner {
			news = seat.News{Event: seat.Left, Tenure: view.Holder.Tenure}
		}
		view, _ = t.decide(view, host, news)
		return t.file().Write(view.shared)
	})
}

// Pardon takes back the failures since before, also that of a runner whose loss nobody has noticed yet.
func (t *Table) Pardon(ctx context.Context, before seat.State) error {
	host := t.host(ctx)
	return t.locked(func() error {
		view, _ := t.decide(t.Look(), host, seat.News{})
		view.State = view.Pardoned(before)
		return t.file().Write(view.shared)
	})
}

func (t *Table) decide(view View, host seat.Host, news seat.News) (next View, kill bool) {
	seen := seat.Observation{Host: host, News: news}
	for _, offer := range view.Offers {
		seen.Candidates = append(seen.Candidates, offer.Candidate)
	}
	state, actions := seat.Decide(t.policy, view.State, seen, view.Now)
	view.State, view.Recheck = state, actions.Recheck
	return view, actions.Kill
}

// Launch ends the kubelet before this tenure's, then calls start unless the seat has moved on.
// That happens under the lock, so the table always names the one kubelet that may exist.
func (t *Table) Launch(ctx context.Context, view View, start func() (pid int, err error)) error {
	if err := view.Kubelet.End(ctx); err != nil {
		return err
	}
	return t.locked(func() error {
		now := t.Look()
		if now.Holder == nil || now.Holder.Tenure != view.Holder.Tenure || now.Kubelet != view.Kubelet {
			return nil
		}
		pid, err := start()
		if err != nil {
			return err
		}
		now.Kubelet = linux.FindProcess(pid)
		return t.file().Write(now.shared)
	})
}

// Persist writes what must outlive a reboot. It writes nothing when that is on disk already.
func (t *Table) Persist(view View) error { return t.durable.Write(view.AfterReboot()) }

func (t *Table) locked(do func() error) error {
	if err := fsutil.MkdirAll(t.dir, 0o700); err != nil {
		return err
	}
	dir, err := os.Open(t.dir)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	for began := time.Now(); time.Since(began) < lockPatience; time.Sleep(time.Millisecond) {
		if fsutil.TryLock(dir) == nil {
			break
		}
	}
	return do()
}
