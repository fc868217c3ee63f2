package checkpoint

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// world is a node under random faults, with a kubelet, a DaemonSet controller and a prober of
// leaders. A revision's name tells its nature: good, broken, or healthy but useless.
type world struct {
	*testing.T
	random   *rand.Rand
	state    State
	observed Observation
	now      time.Time
	serial   int
	// What is wrong with the node at present.
	diskFull, queryFailed, apiDown bool
	// wasHealthy holds the revisions that a real pod has shown healthy.
	wasHealthy map[string]bool
	// unservedSince is zero while a copy runs that may be healthy, or a static pod is in place.
	unservedSince time.Time
}

func TestRulesHoldUnderRandomFaults(t *testing.T) {
	for _, traits := range []Traits{{}, {Exclusive: true}, {ControlPlane: true}, {ControlPlane: true, Elected: true}} {
		for seed := range uint64(60) {
			t.Run(fmt.Sprintf("%+v seed %d", traits, seed), func(t *testing.T) {
				w := &world{
					T: t, random: rand.New(rand.NewPCG(seed, 1)), now: time.Unix(1e9, 0),
					observed: Observation{Traits: traits}, wasHealthy: map[string]bool{},
				}
				w.converge("good-0")
				for range 250 {
					if w.random.IntN(4) == 0 {
						w.fault()
					}
					w.tick(time.Duration(w.random.IntN(8)) * time.Second)
				}
				if traits.Elected {
					w.outlastUselessLeader()
				}
				w.converge("good-last")
			})
		}
	}
}

func (w *world) require(holds bool, rule string) {
	if !holds {
		w.Helper()
		w.Fatalf("broken rule: %s\n%+v", rule, w.observed)
	}
}

func (w *world) anyCopy(test func(Copy) bool) bool {
	return slices.ContainsFunc(w.observed.Copies, test)
}

func (w *world) remove(test func(Copy) bool) {
	w.observed.Copies = slices.DeleteFunc(w.observed.Copies, test)
}

func (w *world) create(revision string) {
	w.serial++
	w.observed.Copies = append(w.observed.Copies, Copy{UID: fmt.Sprint("pod-", w.serial), Revision: revision, Listed: true})
}

func (w *world) fault() {
	victim := &Copy{}
	if copies := w.observed.Copies; len(copies) > 0 {
		victim = &copies[w.random.IntN(len(copies))]
	}
	switch w.random.IntN(12) {
	case 0, 1, 2:
		w.create(fmt.Sprint([]string{"good-", "broken-", "useless-"}[w.random.IntN(3)], w.random.IntN(3)))
	case 3:
		victim.Terminating = !victim.Static
	case 4:
		victim.Run = ""
	case 5:
		victim.Health, victim.NotAccepting = Unhealthy, w.serial%2 == 0 // it hangs, until it is restarted
	case 6:
		w.remove(func(c Copy) bool { return !c.Static })
	case 7:
		w.state = State{}
	case 8: // a power cut
		w.state, w.observed.Copies, w.apiDown = State{}, nil, true
	default:
		w.diskFull, w.queryFailed, w.apiDown = w.random.IntN(6) == 0, w.random.IntN(6) == 0, w.random.IntN(4) == 0
	}
}

// kubelet starts and ends containers. Without the API it leaves a withdrawn static pod running.
func (w *world) kubelet() {
	active := w.observed.Active
	w.remove(func(c Copy) bool {
		return (c.Terminating || c.Static && c.Revision != active) && (c.Run == "" || !w.apiDown && w.random.IntN(2) == 0)
	})
	if active != "" && !w.anyCopy(func(c Copy) bool { return c.Static }) {
		w.observed.Copies = append(w.observed.Copies, Copy{UID: "static-" + active, Revision: active, Static: true})
	}
	for i := range w.observed.Copies {
		switch c := &w.observed.Copies[i]; {
		case c.Run == "":
			w.serial++
			c.Run, c.Health, c.NotAccepting = fmt.Sprint(w.serial), Unknown, false
		case c.Health == Unknown && strings.HasPrefix(c.Revision, "broken"):
			c.Health = Unhealthy
		case c.Health == Unknown:
			c.Health = Healthy
		}
	}
}

func (w *world) tick(d time.Duration) Actions {
	w.kubelet()
	w.observed.LeaderProbe = LeaderProbe{}
	if len(w.observed.Copies) > 0 && !w.apiDown && w.random.IntN(4) == 0 {
		leader := w.observed.Copies[0]
		w.observed.LeaderProbe = LeaderProbe{Working: strings.HasPrefix(leader.Revision, "good"), Began: w.now}
	}
	w.now = w.now.Add(d)
	w.observed.RuntimeKnown, w.observed.Absent = !w.queryFailed, !w.apiDown && !w.anyCopy(func(c Copy) bool { return !c.Static })

	before, copies, runs := w.state, slices.Clone(w.observed.Copies), maps.Clone(w.state.runs)
	state, actions := Decide(before, w.observed, w.now)
	w.require(slices.Equal(copies, w.observed.Copies) && maps.Equal(runs, before.runs), "the input is not changed")
	w.state = state
	if w.queryFailed {
		w.require(reflect.DeepEqual(actions, Actions{History: w.observed.History, Active: w.observed.Active}), "nothing changes on unknown")
		return actions
	}
	w.checkHistory(actions)
	w.checkActiveCheckpoint(actions)
	w.perform(actions)
	return actions
}

func (w *world) perform(actions Actions) {
	if w.diskFull && actions.History != w.observed.History {
		w.unservedSince = time.Time{}
		return
	}
	w.observed.History, w.observed.Active = actions.History, actions.Active
	for i := range w.observed.Copies {
		c := &w.observed.Copies[i]
		if slices.Contains(actions.Stop, c.UID) {
			c.Run = ""
		}
		// A gated pod lets its predecessors go.
		if !w.apiDown && slices.Contains(actions.Gates, Gate{UID: c.UID, Proven: true}) {
			for j := range i {
				w.observed.Copies[j].Terminating = !w.observed.Copies[j].Static
			}
		}
	}
}

func (w *world) checkHistory(actions Actions) {
	saved, next := w.observed.History, actions.History
	for _, c := range w.observed.Copies {
		w.wasHealthy[c.Revision] = w.wasHealthy[c.Revision] || !c.Static && c.Run != "" && c.Health == Healthy
		if slices.Contains(actions.Gates, Gate{UID: c.UID, Proven: true}) {
			w.require(saved.Has(c.Revision) && c.Run != "" && !c.Static, "a gate is set only after the history is saved")
		}
		if slices.Contains(actions.Stop, c.UID) && !c.Static && c.UID != next.Rejected {
			w.require(c.Health == Unhealthy, "only a hung or rejected pod is stopped")
		}
	}
	if next.Current == (Entry{}) {
		w.require(saved.Current == Entry{} || w.observed.Absent && !w.observed.ControlPlane,
			"only an ordinary pod is forgotten, when it is absent")
		return
	}
	w.require(w.wasHealthy[next.Current.Revision], "only what was proven is remembered")
	w.require(next.Current.Revision != next.Previous.Revision, "the previous revision is another")
	if w.observed.Elected {
		w.require(next.Current.Worked || next.Previous.Worked || !saved.Current.Worked && !saved.Previous.Worked,
			"a revision that worked is kept")
		w.require(!next.Current.Worked || strings.HasPrefix(next.Current.Revision, "good"), "only work earns credit")
	} else if saved.Current != (Entry{}) {
		w.require(next.Has(saved.Current.Revision), "the revision before is kept")
	}
}

func (w *world) checkActiveCheckpoint(actions Actions) {
	isPod := func(c Copy) bool { return !c.Static && !c.Terminating && c.UID != actions.History.Rejected }
	healthy := w.anyCopy(func(c Copy) bool { return isPod(c) && c.Run != "" && c.Health == Healthy })
	unwanted := w.observed.Absent && !w.observed.ControlPlane
	makesRoom := w.observed.Exclusive && w.anyCopy(isPod)
	w.require(actions.Active == "" || actions.History.Has(actions.Active), "only a remembered revision runs as a static pod")
	if w.observed.Active != "" && actions.Active == "" {
		w.require(healthy || unwanted || makesRoom, "an active checkpoint is stopped only for a proven pod")
	}
	unsure := w.anyCopy(func(c Copy) bool { return !c.Static && c.Run != "" && c.Health == Unknown })
	switch {
	// A restarted agent starts its clocks again.
	case healthy, unsure, unwanted, makesRoom, actions.Active != "", actions.History.Current == Entry{}, w.state.unservedSince.Equal(w.now):
		w.unservedSince = time.Time{}
	case w.unservedSince.IsZero():
		w.unservedSince = w.now
	default:
		w.require(w.now.Sub(w.unservedSince) < unhealthyGrace, "a component that nothing serves gets an active checkpoint")
	}
}

// rollOut ends the faults, and gives one new pod five minutes.
func (w *world) rollOut(revision string) (last Actions) {
	w.diskFull, w.queryFailed, w.apiDown = false, false, false
	w.create(revision)
	for range 100 {
		last = w.tick(3 * time.Second)
	}
	return last
}

func (w *world) outlastUselessLeader() {
	w.rollOut("useless-last")
	w.require(w.observed.History.Current.Worked, "a useless leader is forgotten")
	w.require(w.anyCopy(func(c Copy) bool { return c.Static && strings.HasPrefix(c.Revision, "good") }), "a useless leader is replaced")
}

func (w *world) converge(revision string) {
	last := w.rollOut(revision)
	w.require(last.Settled && last.History.Current.Revision == revision && len(last.Stop) == 0, "a good pod ends alone, and remembered")
	w.require(slices.Equal(last.Gates, []Gate{{UID: last.SourcePod, Proven: true}}), "a good pod ends gated")
}
