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

// watchSeat takes part in the seat's decisions, and brings the one piece of news that no runner has: a hang.
func (a *agent) watchSeat(ctx context.Context) {
	silences := make(chan seat.News)
	go a.listenToKubelet(ctx, silences)
	watcher := a.table.Watch(ctx)
	var news seat.News
	for ctx.Err() == nil {
		view, err := a.table.Step(ctx, news)
		if err != nil {
			a.log.Warn("could not decide the seat", "error", err)
			view = a.table.Look()
		}
		a.mu.Lock()
		sameCandidates := reflect.DeepEqual(view.Offers, a.view.Offers) && reflect.DeepEqual(view.Wishes, a.view.Wishes)
		if !sameCandidates || !reflect.DeepEqual(view.State, a.view.State) {
			a.trial.Raise()
		}
		a.view = view
		a.mu.Unlock()

		news = seat.News{}
		select {
		case news = <-silences:
		case <-watcher.Next(view):
		case <-ctx.Done():
		}
	}
}

func (a *agent) listenToKubelet(ctx context.Context, silences chan<- seat.News) {
	probe := nodestate.NewKubeletProbe()
	defer probe.Close()
	for ctx.Err() == nil {
		if view := a.seat(); view.Holder != nil && view.Holder.Phase == seat.Serving {
			a.awaitAnswer(ctx, probe, view, silences)
		}
		_ = wait.Sleep(ctx, probeEvery) // the loop checks ctx
	}
}

// awaitAnswer reports silence until this tenure's kubelet answers or is replaced. It counts ticks
// and not time, so that a pause of the whole machine, or of the agent, is nobody's silence.
func (a *agent) awaitAnswer(ctx context.Context, probe nodestate.KubeletProbe, view seatdir.View, silences chan<- seat.News) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for ctx.Err() == nil && probe.Check(ctx) != nil {
			time.Sleep(silenceTick)
		}
	}()
	news := seat.News{Event: seat.Silent, Tenure: view.Holder.Tenure}
	for wait.Sleep(ctx, silenceTick) == nil {
		if holder := a.seat().Holder; holder == nil || holder.Tenure != news.Tenure {
			return
		}
		// A kubelet stalls without its runtime, and needs a moment once that is back.
		if a.runtime.Ping(ctx) != nil {
			news.Silence, news.Starved = 0, 0
			continue
		}
		news.Silence += silenceTick
		if view.Kubelet.Starved() {
			news.Starved += silenceTick
		}
		select {
		case silences <- news:
		case <-ctx.Done():
		}
	}
}
