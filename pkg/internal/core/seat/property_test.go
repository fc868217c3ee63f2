package seat

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

// world is a node under random faults. It checks the rules at every decision.
type world struct {
	*testing.T
	random *rand.Rand
	state  State
	host   HostStatus
	now    Instant
	// living are in the order in which they first arrived; broken ones exit as soon as they start.
	alive  []Candidate
	broken map[string]bool
	serial int
	terms  []Instant
	// fillable is the last time at which the seat was taken, or rightly empty.
	fillable Instant
}

func TestRulesHoldUnderRandomFaults(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{T: t, random: rand.New(rand.NewPCG(seed, 1)), broken: map[string]bool{}}
			w.alive = []Candidate{candidate("system"), candidate("system-previous")}
			for range 200 {
				if w.random.IntN(3) == 0 {
					w.fault()
				}
				w.tick(time.Duration(w.random.IntN(3)) * time.Second)
			}
			w.converge()
		})
	}
}

func (w *world) require(holds bool, rule string) {
	if !holds {
		w.Helper()
		w.Fatalf("broken rule: %s\nnow %d, host %+v, holder %+v\n%+v", rule, w.now, w.host, w.state.Holder, w.state)
	}
}

func (w *world) remove(gone func(Candidate) bool) { w.alive = slices.DeleteFunc(w.alive, gone) }

func (w *world) restoreSystem() {
	w.remove(func(c Candidate) bool { return !c.SelfHosted() })
	w.alive = append(w.alive, candidate("system"), candidate("system-previous"))
}

func (w *world) fault() {
	var holder Holder
	if w.state.Holder != nil {
		holder = *w.state.Holder
	}
	w.serial++
	switch w.random.IntN(14) {
	case 0, 1:
		pod := candidate(fmt.Sprint("pod-", w.serial))
		w.alive, w.broken[pod.ID] = append(w.alive, pod), w.random.IntN(2) == 0
		w.decide(Event{})
	case 2:
		w.remove(func(c Candidate) bool { return c.SelfHosted() && c.ID == holder.ID })
		w.decide(Event{Type: Left, Term: holder.Term})
	case 3: // the holder's container restarts
		if i := slices.Index(w.alive, holder.Candidate); i >= 0 && holder.SelfHosted() {
			w.alive[i].Runner = fmt.Sprint("runner-", w.serial)
		}
	case 4:
		w.remove(func(c Candidate) bool { return !c.SelfHosted() })
	case 5:
		w.restoreSystem()
		w.broken["system"], w.broken["system-previous"] = w.random.IntN(2) == 0, w.random.IntN(3) == 0
		w.decide(Event{Type: UnitStarted})
	case 6, 7:
		w.decide(Event{Type: Exited, Term: holder.Term})
	case 8:
		w.decide(Event{Type: Unresponsive, Term: holder.Term, Silence: time.Duration(w.random.IntN(40)) * time.Second})
	case 9, 10:
		w.host = HostStatus{RuntimeDown: w.random.IntN(4) == 0, ShuttingDown: w.random.IntN(8) == 0}
	case 11:
		w.decide(Event{Type: []EventType{UnitStopped, UnitStarted, UnitStarted}[w.random.IntN(3)]})
	case 12:
		w.lateNews(holder.Term)
	case 13:
		if w.random.IntN(3) == 0 {
			w.powerCut()
		}
	}
}

func (w *world) lateNews(current Instant) {
	for _, term := range w.terms[max(0, len(w.terms)-3):] {
		if term != current {
			event := Event{Type: Started + EventType(w.random.IntN(int(Proven))), Term: term, Silence: time.Hour}
			heard, acted := Decide(testPolicy(), w.state, Observation{w.alive, w.host, event}, w.now)
			unheard, unacted := Decide(testPolicy(), w.state, Observation{w.alive, w.host, Event{}}, w.now)
			w.require(reflect.DeepEqual(heard, unheard) && acted == unacted, "late news changes nothing")
		}
	}
}

func (w *world) powerCut() {
	before := w.state
	w.state, w.host, w.now, w.fillable, w.terms = before.AfterReboot(), HostStatus{}, 1, 1, nil
	for id, record := range before.Records {
		kept := w.state.Records[id]
		w.require(kept.Quarantined == record.Quarantined && kept.Arrival == record.Arrival, "quarantine and order outlive a reboot")
		w.require(len(kept.Failures) == 0, "a power cut counts against nothing")
	}
	w.restoreSystem()
}

// tick lets time pass, and the holder's runner do its next thing.
func (w *world) tick(d time.Duration) {
	w.now += Instant(d)
	var event Event
	switch holder := w.state.Holder; {
	case holder == nil || w.host.RuntimeDown:
	case holder.Phase == Granted:
		event = Event{Type: Started, Term: holder.Term}
	case w.broken[holder.ID] && holder.Phase == Starting:
		event = Event{Type: Exited, Term: holder.Term}
	case holder.Phase == Starting:
		event = Event{Type: BecameHealthy, Term: holder.Term}
	}
	w.decide(event)
}

func (w *world) decide(event Event) {
	before, alive := w.state, slices.Clone(w.alive)
	saved := deepCopy(before)
	var actions Actions
	w.state, actions = Decide(testPolicy(), before, Observation{w.alive, w.host, event}, w.now)
	w.require(reflect.DeepEqual(before, saved) && slices.Equal(alive, w.alive), "the input is not changed")
	w.checkHolder(before, actions)
	w.checkBlame(before, actions)
}

func deepCopy(state State) State {
	if state.Holder != nil {
		state.Holder = new(*state.Holder)
	}
	state.Changes, state.Records = slices.Clone(state.Changes), maps.Clone(state.Records)
	for id, record := range state.Records {
		record.Failures = slices.Clone(record.Failures)
		state.Records[id] = record
	}
	return state
}

func (w *world) eligible(c Candidate) bool { return !w.state.Records[c.ID].Quarantined }

func (w *world) checkHolder(before State, actions Actions) {
	old, holder := before.Holder, w.state.Holder
	if holder != nil || w.state.Stopped || w.host.ShuttingDown || !slices.ContainsFunc(w.alive, w.eligible) {
		w.fillable = w.now
	}
	w.require(w.now.Since(w.fillable) <= 10*time.Second, "the seat is never empty for long while a candidate lives")
	if holder == nil {
		w.require(w.state.Stopped || actions.Recheck, "an empty seat is looked at again")
		return
	}
	w.require(slices.Contains(w.alive, holder.Candidate) && w.eligible(holder.Candidate), "the holder lives and is not quarantined")
	w.require(!w.state.Stopped, "a stopped unit has no kubelet")
	if old != nil && old.Term == holder.Term {
		w.require(old.Candidate == holder.Candidate && !actions.Kill, "a term has one holder, who is not killed")
		return
	}
	w.require(!slices.Contains(w.terms, holder.Term), "no two holders share a term")
	w.require(!w.host.ShuttingDown, "nobody is seated during a shutdown")
	w.terms = append(w.terms, holder.Term)
	if old != nil && w.state.LastChange().Reason == ReasonSeated {
		newer := !old.SelfHosted() || slices.Index(w.alive, holder.Candidate) > slices.Index(w.alive, old.Candidate)
		w.require(holder.SelfHosted() && newer, "only a newer pod unseats a kubelet")
		for _, failure := range w.state.Records[holder.ID].Failures {
			w.require(w.now.Since(failure) >= 5*time.Second, "a pod that has just failed unseats nobody")
		}
	}
}

func (w *world) checkBlame(before State, actions Actions) {
	excused := w.host != HostStatus{}
	w.require(!excused || !actions.Kill && w.state.Fallbacks == before.Fallbacks, "an outage or a shutdown is no failure")
	for id, record := range w.state.Records {
		was := before.Records[id]
		if record.Quarantined == was.Quarantined && slices.Equal(record.Failures, was.Failures) {
			continue
		}
		w.require(!excused && before.Holder != nil && before.Holder.ID == id, "only the holder is blamed, and never for the host")
		w.require(!was.Quarantined, "a quarantine lasts")
		if record.Quarantined {
			w.require(before.Holder.SelfHosted() && len(record.Failures) >= 3, "only a pod that keeps failing is quarantined")
			w.require(slices.ContainsFunc(w.alive, w.eligible), "the last candidate is never quarantined")
		}
	}
}

// converge ends the faults. The broken pods stay broken.
func (w *world) converge() {
	w.host, w.broken["system"], w.broken["system-previous"] = HostStatus{}, false, false
	w.restoreSystem()
	w.decide(Event{Type: UnitStarted})
	for range 200 {
		w.tick(2 * time.Second)
	}
	holder := w.state.Holder
	w.require(holder != nil && holder.Phase == Serving, "the node ends with a kubelet")
	for _, c := range slices.Backward(w.alive) {
		if c.SelfHosted() && w.eligible(c) && (!w.broken[c.ID] || c == holder.Candidate) {
			w.require(c == holder.Candidate, "the newest healthy pod ends with the seat")
			break
		}
	}
	for range 10 {
		w.tick(time.Minute)
		w.require(reflect.DeepEqual(w.state.Holder, holder), "the seat does not flap")
	}
}
