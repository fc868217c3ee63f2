package seat

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func testPolicy() Policy {
	return Policy{StartDeadline: 30 * time.Second, HangTimeout: 10 * time.Second, MaxFailures: 3, FailureWindow: 2 * time.Minute}
}

// candidate is a revision of the system kubelet if its name begins with "system", and else a pod.
func candidate(name string) Candidate {
	if strings.HasPrefix(name, "system") {
		return Candidate{ID: name, Runner: "system"}
	}
	return Candidate{ID: name, Runner: name, Pod: name}
}

// story is a node on which each verb ends in one decision.
type story struct {
	*testing.T
	state    State
	observed Observation
	now      Instant
	actions  Actions
}

func (s *story) hear(news Event) *story {
	s.observed.Event = news
	s.state, s.actions = Decide(testPolicy(), s.state, s.observed, s.now)
	return s
}

func (s *story) kubelet(events ...EventType) *story {
	for _, event := range events {
		s.hear(Event{Type: event, Term: s.state.Holder.Term, Detail: "exited (1)"})
	}
	return s
}

func (s *story) serves() *story { return s.kubelet(Started, BecameHealthy) }

func (s *story) silent(silence, waitingForCPU time.Duration) *story {
	return s.hear(Event{Type: Unresponsive, Term: s.state.Holder.Term, Silence: silence, WaitingForCPU: waitingForCPU})
}

func (s *story) after(d time.Duration) *story {
	s.now += Instant(d)
	return s.hear(Event{})
}

func (s *story) arrive(names ...string) *story {
	for _, name := range names {
		s.observed.Candidates = append(s.observed.Candidates, candidate(name))
	}
	return s.after(0)
}

func (s *story) dies(name string) *story {
	s.observed.Candidates = slices.DeleteFunc(s.observed.Candidates, func(c Candidate) bool { return c.ID == name })
	return s.after(0)
}

func (s *story) host(host HostStatus) *story {
	s.observed.Host = host
	return s.after(0)
}

func (s *story) reboot() *story {
	s.state, s.observed, s.now = s.state.AfterReboot(), Observation{}, Instant(time.Second)
	return s
}

// failsThrice lets the seated pod fail, each time as soon as its backoff allows.
func (s *story) failsThrice() *story {
	return s.kubelet(Exited).after(5 * time.Second).kubelet(Exited).after(10 * time.Second).kubelet(Exited)
}

func (s *story) expect(what string, got, want any) *story {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %v, want %v\n%+v", what, got, want, s.state.Changes)
	}
	return s
}

func (s *story) seated(name string) *story {
	s.Helper()
	holder := "nobody"
	if s.state.Holder != nil {
		holder = s.state.Holder.ID
	}
	return s.expect("holder", holder, name)
}

func (s *story) because(reason Reason) *story {
	s.Helper()
	return s.expect("reason", s.state.LastChange().Reason, reason)
}

func (s *story) failures(name string, count int) *story {
	s.Helper()
	return s.expect("failures of "+name, len(s.state.Records[name].Failures), count)
}

func (s *story) killed(want bool) *story {
	s.Helper()
	return s.expect("kill", s.actions.Kill, want)
}

func TestSeat(t *testing.T) {
	const second = time.Second
	// Each story begins with pod "old" serving, and the system kubelet on standby.
	for name, tell := range map[string]func(*story){
		"a settled seat asks for no recheck": func(s *story) {
			s.expect("recheck", s.actions.Recheck, false)
			s.kubelet(Exited).serves().expect("recheck while the pod rests", s.actions.Recheck, true)
		},
		"a newer pod takes the seat straight from the older": func(s *story) {
			s.arrive("new").seated("new").because(ReasonSeated).failures("old", 0).killed(false)
		},
		"a failed pod yields to the older pod, not to the system kubelet": func(s *story) {
			s.arrive("new").kubelet(Exited).seated("old").because(ReasonExited).failures("new", 1)
		},
		"a pod keeps its place in the order when its runner restarts": func(s *story) {
			s.arrive("new").serves().dies("old").arrive("old").seated("new")
		},
		"the order of arrival outlives a reboot": func(s *story) {
			s.arrive("new").reboot().arrive("system", "new").arrive("old").seated("new")
		},
		"a lost runner is a failure": func(s *story) {
			s.dies("old").seated("system").because(ReasonRunnerLost).failures("old", 1)
		},
		"a pod that is deleted has not failed": func(s *story) {
			s.observed.Candidates = s.observed.Candidates[:1]
			s.kubelet(Left).seated("system").because(ReasonLeft).failures("old", 0)
		},
		"a failed pod comes back after a backoff that doubles": func(s *story) {
			s.kubelet(Exited).after(4 * second).seated("system").after(second).seated("old")
			s.kubelet(Exited).after(9 * second).seated("system").after(second).seated("old")
		},
		"three failures quarantine a pod, across reboots, until it is replaced": func(s *story) {
			s.failsThrice().because(ReasonQuarantined).after(time.Hour).seated("system")
			s.reboot().arrive("system", "old").seated("system")
			s.expect("reason kept", strings.Contains(s.state.Records["old"].Failure, "exited (1)"), true)
			s.arrive("new").seated("new")
		},
		"failures that are far apart quarantine nothing": func(s *story) {
			for range 5 {
				s.kubelet(Exited).serves().after(testPolicy().FailureWindow).seated("old").failures("old", 1)
			}
		},
		"the last candidate is retried, at most eight seconds apart": func(s *story) {
			s.dies("system").kubelet(Exited).seated("old")
			for range 10 {
				s.kubelet(Exited).seated("nobody").after(8 * second).seated("old")
			}
		},
		"a pod is not quarantined for a fallback that fails too": func(s *story) {
			s.kubelet(Exited).seated("system").kubelet(Exited, Exited).after(second).seated("system").kubelet(Exited)
			for range 10 {
				s.after(8 * second).kubelet(Exited)
			}
			s.expect("quarantines", s.state.Quarantines, 0)
		},
		"a system kubelet that keeps failing yields to the revision before it, which stays": func(s *story) {
			s.arrive("system-previous").dies("old").kubelet(Exited).seated("system")
			s.kubelet(Exited).after(second).seated("system").kubelet(Exited).seated("system-previous")
			s.serves().after(time.Hour).seated("system-previous").expect("quarantines", s.state.Quarantines, 0)
		},
		"ten seconds of silence are a hang": func(s *story) {
			s.silent(9*second, 0).seated("old").silent(10*second, 0).killed(true).seated("system").because(ReasonHung)
		},
		"a kubelet that waits for a CPU gets three times as long": func(s *story) {
			s.silent(29*second, 25*second).seated("old").silent(30*second, 30*second).killed(true).seated("system")
		},
		"a starting kubelet is silent until its deadline": func(s *story) {
			s.arrive("new").kubelet(Started).silent(20*second, 0).after(29 * second).seated("new")
			s.after(second).killed(true).seated("old").because(ReasonHung)
		},
		"a frozen runner loses the seat that it was granted": func(s *story) {
			s.arrive("new").after(10*second).seated("old").failures("new", 1)
		},
		"a late event is not applied to the next holder, even of the same pod": func(s *story) {
			late := Event{Type: Exited, Term: s.state.Holder.Term}
			s.kubelet(Exited).hear(late).seated("system").after(5*second).hear(late).seated("old").failures("old", 1)
		},
		"an outage of the runtime counts against nothing": func(s *story) {
			s.host(HostStatus{RuntimeDown: true}).silent(time.Hour, 0).killed(false).failsThrice().after(time.Hour)
			s.host(HostStatus{}).seated("old").failures("old", 0)
		},
		"a working kubelet keeps the seat while no other could start": func(s *story) {
			s.host(HostStatus{RuntimeDown: true}).arrive("new").seated("old").host(HostStatus{}).seated("new")
		},
		"a shutdown freezes handovers and failure counts": func(s *story) {
			s.host(HostStatus{ShuttingDown: true}).arrive("new").seated("old").dies("old").seated("nobody").failures("old", 0)
		},
		"a power cut counts against nothing": func(s *story) {
			s.kubelet(Exited).after(5*second).reboot().arrive("system", "old").seated("old").failures("old", 0)
		},
		"systemctl stop empties the seat until systemctl start": func(s *story) {
			s.hear(Event{Type: UnitStopped}).because(ReasonStopped).arrive("new").after(time.Hour).seated("nobody")
			s.hear(Event{Type: UnitStarted}).seated("new").failures("old", 0)
		},
		"a stopped unit is not remembered across a reboot": func(s *story) {
			s.hear(Event{Type: UnitStopped}).reboot().arrive("system").seated("system")
		},
		"proof holds until the next failure": func(s *story) {
			s.kubelet(Proven).expect("proven", s.state.Records["old"].Proven, true)
			s.kubelet(Exited).expect("proven", s.state.Records["old"].Proven, false)
		},
		"the state stays small however many pods come and go": func(s *story) {
			for i := range 200 {
				s.arrive(fmt.Sprint(i)).dies(fmt.Sprint(i))
			}
			s.seated("old").expect("changes", len(s.state.Changes), maxChanges).expect("records", len(s.state.Records), maxRecords+2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &story{T: t, now: Instant(time.Hour)}
			tell(s.arrive("system").seated("system").serves().arrive("old").seated("old").serves())
		})
	}
}
