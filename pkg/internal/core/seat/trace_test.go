package seat

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// TestTraces replays testdata/traces against Decide and the evaluation of trials, with the default settings.
func TestTraces(t *testing.T) {
	testutil.RunTraces(t, func(trace *testutil.Trace) {
		n := &traceNode{Trace: trace, now: Instant(time.Second), labels: map[string]string{}}
		n.onCandidates()
		n.onKubelet()
		n.onTrial()
		n.onHost()
	})
}

// traceNode plays a node's runners and its agent.
type traceNode struct {
	*testutil.Trace
	state    State
	observed Observation
	now      Instant
	// labels names each candidate that has been offered, by ID.
	labels map[string]string
	// previous is the holder before the present one.
	previous *Holder

	trial                    TrialObservation
	apiDown                  bool
	leaseRenewed, lastOutage Instant
}

func (n *traceNode) onCandidates() {
	const version = `(\d+\.\d+\.\d+)`
	n.On(`the system kubelet offers `+version+`(?:, and as its previous revision `+version+`)?`, func(args []string) {
		for _, v := range args {
			if v != "" {
				n.offer(Candidate{ID: "system/" + v, Runner: "system", Revision: v, Version: v})
			}
		}
		n.decide(Event{Type: UnitStarted})
	})
	n.On(`pod (\S+) offers `+version+`(?: for trial (\d+))?`, func(args []string) {
		pod, v := args[0], args[1]
		n.offer(Candidate{ID: PodID(pod, v), Runner: pod, Pod: pod, Revision: v, Version: v, Trial: args[2]})
		n.decide(Event{})
	})
	n.On(`pod (\S+) is deleted`, func(args []string) {
		var event Event
		if holder := n.state.Holder; holder != nil && holder.Pod == args[0] {
			event = Event{Type: Left, Term: holder.Term}
		}
		n.withdraw(args[0])
		n.decide(event)
	})
	n.On(`the runner of pod (\S+) is killed`, func(args []string) {
		n.withdraw(args[0])
		n.decide(Event{})
	})
	n.On(`systemctl stop kubelet`, func([]string) { n.decide(Event{Type: UnitStopped}) })
	n.On(`systemctl start kubelet`, func([]string) { n.decide(Event{Type: UnitStarted}) })
}

func (n *traceNode) onKubelet() {
	n.On(`the kubelet starts( and answers /healthz)?`, func(args []string) {
		n.Require(n.holder().Phase == Granted, "it has started already")
		n.report(Event{Type: Started})
		if args[0] != "" {
			n.report(Event{Type: BecameHealthy})
		}
	})
	n.On(`the kubelet exits`, func([]string) { n.report(Event{Type: Exited, Detail: "exited"}) })
	n.On(`the kubelet is killed`, func([]string) { n.report(Event{Type: Exited, Detail: "was killed", FromOutside: true}) })
	n.On(`the kubelet has not answered for (\d+s)(, all of it waiting for a CPU)?`, func(args []string) {
		event := Event{Type: Unresponsive, Silence: testutil.Must(time.ParseDuration(args[0]))}
		if args[1] != "" {
			event.WaitingForCPU = event.Silence
		}
		n.report(event)
	})
	n.On(`the exit of the previous kubelet is reported`, func([]string) {
		n.Require(n.previous != nil, "the seat has not changed hands")
		n.decide(Event{Type: Exited, Term: n.previous.Term, Detail: "exited"})
	})
}

func (n *traceNode) onTrial() {
	on := func(pattern string, note func(args []string)) {
		n.On(pattern, func(args []string) {
			n.Require(n.inTrial(), "no kubelet is on trial")
			note(args)
			n.evaluateTrial()
		})
	}
	on(`the kubelet renews the Lease`, func([]string) { n.leaseRenewed = n.now })
	on(`the kubelet runs the canary pod`, func([]string) { n.trial.NoCanary = false })
	on(`the kubelet kills pod (\S+)`, func(args []string) { n.trial.Harm = "killed pod " + args[0] })
	on(`the probe pod keeps failing (\S+)`, func(args []string) { n.trial.Regression, n.trial.KeepsFailing = "fails "+args[0], true })
	n.On(`in its probation, the probe pod keeps failing (\S+)`, func(args []string) {
		n.Require(n.state.Records[n.holder().ID].Proven, "the kubelet is not proven")
		n.report(Event{Type: FailedProbation, Detail: "fails " + args[0]})
	})
}

func (n *traceNode) onHost() {
	n.OnTime(func(d time.Duration) {
		n.now += Instant(d)
		if n.apiDown || n.observed.Host.RuntimeDown {
			n.lastOutage = n.now
		}
		n.decide(Event{})
		n.evaluateTrial()
	})
	n.On(`the API is (unreachable|back)`, func(args []string) {
		n.apiDown = args[0] == "unreachable"
		n.evaluateTrial()
	})
	n.On(`the runtime is (down|back)`, func(args []string) {
		n.observed.Host.RuntimeDown = args[0] == "down"
		n.decide(Event{})
	})
	n.On(`the host begins to shut down`, func([]string) {
		n.observed.Host.ShuttingDown = true
		n.decide(Event{})
	})
	n.On(`the power is cut, and the node boots`, func([]string) {
		n.state, n.observed, n.now = n.state.AfterReboot(), Observation{}, Instant(time.Second)
		n.previous, n.leaseRenewed, n.lastOutage = nil, 0, 0
		n.Printf("the seat is empty")
		n.decide(Event{})
	})
}

func (n *traceNode) offer(c Candidate) {
	n.observed.Candidates = append(slices.DeleteFunc(n.observed.Candidates, func(old Candidate) bool { return old.ID == c.ID }), c)
	n.labels[c.ID] = fmt.Sprintf("%s (%s)", c, c.Version)
}

func (n *traceNode) withdraw(pod string) {
	before := len(n.observed.Candidates)
	n.observed.Candidates = slices.DeleteFunc(n.observed.Candidates, func(c Candidate) bool { return c.Pod == pod })
	n.Require(len(n.observed.Candidates) < before, "there is no such pod")
}

func (n *traceNode) holder() *Holder {
	n.Require(n.state.Holder != nil, "the seat is empty")
	return n.state.Holder
}

// report passes on an event of the kubelet that has the seat.
func (n *traceNode) report(event Event) {
	event.Term = n.holder().Term
	n.decide(event)
}

func (n *traceNode) inTrial() bool {
	holder := n.state.Holder
	return holder != nil && holder.Phase == Serving && holder.Trial != "" && !n.state.Records[holder.ID].Proven
}

// evaluateTrial evaluates the trial, and gives a pass or a failure to Decide, as the agent does every second.
func (n *traceNode) evaluateTrial() {
	if !n.inTrial() {
		return
	}
	holder, trial := n.holder(), n.trial
	trial.Up, trial.APIReachable = n.now.Since(holder.Since), n.now.Since(max(holder.Since, n.lastOutage))
	trial.LeaseAge = n.now.Since(n.leaseRenewed)
	name := fmt.Sprintf("trial %s of %s", holder.Trial, holder)
	switch result, why := trial.Evaluate(15*time.Second, 30*time.Second); result {
	case TrialPassed:
		n.State(name, "passed")
		n.report(Event{Type: Proven})
		// A runner offers a proven revision without its trial.
		proven := holder.Candidate
		proven.Trial = ""
		n.offer(proven)
	case TrialFailed:
		n.State(name, "failed")
		n.report(Event{Type: FailedTrial, Detail: why})
	case TrialInconclusive:
		n.State(name, why)
	}
}

func (n *traceNode) decide(event Event) {
	policy := Policy{StartDeadline: 30 * time.Second, HangTimeout: 10 * time.Second, MaxFailures: 3, FailureWindow: 10 * time.Minute}
	before := n.state
	n.observed.Event = event
	state, actions := Decide(policy, before, n.observed, n.now)
	n.state = state

	if actions.Kill {
		n.Printf("kill the kubelet")
	}
	if change := state.LastChange(); change != before.LastChange() {
		n.Printf("%s: %s", change.Reason, change.Message)
		n.previous, n.trial = cmp.Or(before.Holder, n.previous), TrialObservation{Healthy: true, NoCanary: true}
	}
	for _, id := range slices.Sorted(maps.Keys(state.Records)) {
		failures, record := "none", state.Records[id]
		if len(record.Failures) > 0 {
			failures = fmt.Sprint(len(record.Failures))
		}
		n.State("failures of "+n.labels[id], failures)
		if record.FromOutside || before.Records[id].FromOutside {
			n.State("the verdict on "+n.labels[id], cmp.Or(record.Verdict(), "none"))
		}
		if record.Quarantined || before.Records[id].Quarantined {
			n.State(n.labels[id], map[bool]string{true: "quarantined", false: "not quarantined"}[record.Quarantined])
		}
	}
	switch holder := state.Holder; {
	case holder == nil && before.Holder != nil:
		n.Printf("the seat is empty")
	case event.Type == BecameHealthy:
		n.Printf("%s is %s", n.labels[holder.ID], strings.ToLower(string(holder.Phase)))
	}
}
