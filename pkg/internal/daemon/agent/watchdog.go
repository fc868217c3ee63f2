package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// probeEvery is the pause after an answer; silenceTick is the unit in which silence is counted.
	probeEvery  = 2 * time.Second
	silenceTick = 250 * time.Millisecond
)

// watchSeat takes part in the seat's decisions until ctx ends, and keeps a.view current. It reports a kubelet
// that hangs, which the runners do not detect.
func (a *agent) watchSeat(ctx context.Context) {
	silences := make(chan seat.Event)
	go a.probeKubelet(ctx, silences)
	watcher := a.seatDir.Watch(ctx)
	var event seat.Event
	for ctx.Err() == nil {
		view, err := a.seatDir.Step(ctx, event)
		if err != nil {
			a.log.Warn("could not decide the seat", "error", err)
			view = a.seatDir.Read()
		}
		a.mu.Lock()
		sameCandidates := reflect.DeepEqual(view.Candidates, a.view.Candidates) && reflect.DeepEqual(view.Desired, a.view.Desired)
		if !sameCandidates || !reflect.DeepEqual(view.State, a.view.State) {
			a.trialDue.Raise()
		}
		a.view = view
		a.mu.Unlock()

		event = seat.Event{}
		select {
		case event = <-silences:
		case <-watcher.Next(view):
		case <-ctx.Done():
		}
	}
}

// probeKubelet checks the health of the serving kubelet until ctx ends, and sends an event to silences while it does not answer.
func (a *agent) probeKubelet(ctx context.Context, silences chan<- seat.Event) {
	probe := nodestate.NewKubeletProbe()
	defer probe.Close()
	for ctx.Err() == nil {
		if view := a.seatView(); view.Holder != nil && view.Holder.Phase == seat.Serving {
			a.reportSilence(ctx, probe, view, silences)
		}
		_ = wait.Sleep(ctx, probeEvery) // the loop checks ctx
	}
}

// reportSilence sends an event at each tick until this term's kubelet answers or is replaced. It counts ticks and not
// time, so that a pause of the whole machine, or of the agent, is not blamed on the kubelet.
func (a *agent) reportSilence(ctx context.Context, probe nodestate.KubeletProbe, view seatdir.View, silences chan<- seat.Event) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tick := a.settings.Seat.ScaleDuration(silenceTick)
	go func() {
		defer cancel()
		for ctx.Err() == nil && probe.Check(ctx) != nil {
			time.Sleep(tick)
		}
	}()
	event := seat.Event{Type: seat.Unresponsive, Term: view.Holder.Term}
	for wait.Sleep(ctx, tick) == nil {
		if holder := a.seatView().Holder; holder == nil || holder.Term != event.Term {
			return
		}
		// A kubelet stalls without its runtime, and needs a moment once that is back.
		if a.runtime.Ping(ctx) != nil {
			event.Silence, event.WaitingForCPU = 0, 0
			continue
		}
		event.Silence, event.FromOutside = event.Silence+tick, view.Kubelet.IsSuspended()
		if view.Kubelet.WaitingForCPU() {
			event.WaitingForCPU += tick
		}
		select {
		case silences <- event:
		case <-ctx.Done():
		}
	}
}
