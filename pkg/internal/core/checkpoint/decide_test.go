package checkpoint

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// story is a node whose agent does as it is told. Pod "b1" runs revision "b".
type story struct {
	*testing.T
	state    State
	observed Observation
	now      time.Time
	actions  Actions
	diskFull bool
}

func (s *story) after(d time.Duration) *story {
	s.now = s.now.Add(d)
	s.state, s.actions = Decide(s.state, s.observed, s.now)
	s.observed.Active = s.actions.Active
	if !s.diskFull {
		s.observed.History = s.actions.History
	}
	return s
}

func (s *story) put(c Copy) *story {
	if i := slices.IndexFunc(s.observed.Copies, func(old Copy) bool { return old.UID == c.UID }); i >= 0 {
		s.observed.Copies[i] = c
	} else {
		s.observed.Copies = append(s.observed.Copies, c)
	}
	return s.after(0)
}

func (s *story) pod(uid string, health Health) *story {
	return s.put(Copy{UID: uid, Revision: uid[:1], Listed: true, Run: "first", Health: health})
}

func (s *story) notAccepting(uid string) *story {
	return s.put(Copy{UID: uid, Revision: uid[:1], Listed: true, Run: "first", Health: Unhealthy, NotAccepting: true})
}

func (s *story) crashed(uid string) *story {
	return s.put(Copy{UID: uid, Revision: uid[:1], Listed: true})
}

func (s *story) static(revision string, health Health) *story {
	return s.put(Copy{UID: "static-" + revision, Revision: revision, Static: true, Run: "first", Health: health})
}

func (s *story) gone(uid string) *story {
	s.observed.Copies = slices.DeleteFunc(s.observed.Copies, func(c Copy) bool { return c.UID == uid })
	return s.after(0)
}

func (s *story) absent(absent bool) *story {
	s.observed.Absent = absent
	return s.after(0)
}

func (s *story) probe(working bool) *story {
	s.observed.LeaderProbe = LeaderProbe{Working: working, Began: s.now.Add(time.Second)}
	return s.after(2 * time.Second)
}

func (s *story) agentRestarts() *story {
	s.state = State{}
	return s.after(0)
}

func (s *story) expect(what string, got, want any) *story {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %q, want %q\n%+v", what, fmt.Sprint(got), fmt.Sprint(want), s.actions)
	}
	return s
}

// hasCheckpoints takes the current revision and then the previous, as in "ba".
func (s *story) hasCheckpoints(revisions string) *story {
	s.Helper()
	return s.expect("history", s.actions.History.Current.Revision+s.actions.History.Previous.Revision, revisions)
}

func (s *story) runsStatic(revision string) *story {
	s.Helper()
	return s.expect("static pod", s.actions.Active, revision)
}

func (s *story) stops(uids string) *story {
	s.Helper()
	return s.expect("stop", strings.Join(s.actions.Stop, " "), uids)
}

func (s *story) gates(want string) *story {
	s.Helper()
	var gates []string
	for _, gate := range s.actions.Gates {
		gates = append(gates, fmt.Sprintf("%s=%t", gate.UID, gate.Proven))
	}
	return s.expect("gates", strings.Join(gates, " "), want)
}

// tellAll begins each story with pod a1 proven and checkpointed.
func tellAll(t *testing.T, traits Traits, stories map[string]func(*story)) {
	for name, tell := range stories {
		t.Run(name, func(t *testing.T) {
			s := &story{T: t, now: time.Unix(1e9, 0), observed: Observation{Traits: traits, RuntimeKnown: true}}
			tell(s.pod("a1", Healthy).after(minReadyTime).after(0).hasCheckpoints("a").gates("a1=true").runsStatic(""))
		})
	}
}

func TestAPIServer(t *testing.T) {
	tellAll(t, Traits{ControlPlane: true}, map[string]func(*story){
		"a good edit is checkpointed first, and gated afterwards": func(s *story) {
			s.expect("settled", s.actions.Settled, true)
			s.pod("b1", Healthy).hasCheckpoints("ba").gates("a1=true b1=false").expect("keep", s.actions.SourcePod, "b1")
			s.after(0).gates("a1=true b1=true").expect("settled", s.actions.Settled, false)
			s.gone("a1").runsStatic("").pod("c1", Healthy).hasCheckpoints("cb")
		},
		"a new pod of the same revision keeps the previous one": func(s *story) {
			s.pod("b1", Healthy).gone("a1").pod("b2", Healthy).hasCheckpoints("ba")
		},
		"a bad edit stalls, and the last good one serves after a reboot": func(s *story) {
			s.pod("b1", Unhealthy).after(time.Hour).hasCheckpoints("a").gates("a1=true b1=false").stops("")
			s.observed.Copies = nil
			s.agentRestarts().runsStatic("a")
		},
		"a full disk stalls a rollout": func(s *story) {
			s.diskFull = true
			s.pod("b1", Healthy).after(time.Hour).gates("a1=true b1=false")
		},
		"a pod that the API has not shown is not checkpointed": func(s *story) {
			s.put(Copy{UID: "b1", Revision: "b", Run: "first", Health: Healthy}).hasCheckpoints("a")
		},
		"each container is proven afresh": func(s *story) {
			s.put(Copy{UID: "a1", Revision: "a", Listed: true, Run: "second", Health: Unhealthy}).gates("a1=false")
		},
		"a hiccup changes nothing": func(s *story) {
			s.pod("b1", Healthy).pod("b1", Unhealthy).after(unhealthyGrace - 1).hasCheckpoints("ba").gates("a1=true b1=true").stops("")
		},
		"a new pod that goes bad hands back to the old": func(s *story) {
			s.pod("b1", Healthy).crashed("b1").hasCheckpoints("ab").gates("a1=true b1=false")
		},
		"a crash brings the static pod at once": func(s *story) { s.crashed("a1").runsStatic("a").gates("a1=false") },
		"the static pod starts while the only pod is still being deleted": func(s *story) {
			s.put(Copy{UID: "a1", Revision: "a", Listed: true, Terminating: true, Run: "first", Health: Healthy}).runsStatic("a")
		},
		"a deleted DaemonSet keeps its checkpoint": func(s *story) {
			s.gone("a1").absent(true).static("a", Healthy).after(time.Hour).hasCheckpoints("a").runsStatic("a").stops("")
		},
		"the static pod retires only for a proven pod": func(s *story) {
			s.gone("a1").static("a", Healthy).pod("b1", Unknown).after(time.Hour).runsStatic("a")
			s.pod("b1", Unhealthy).after(time.Hour).runsStatic("a").pod("b1", Healthy).runsStatic("")
		},
		"a retired static pod that the kubelet leaves running is stopped": func(s *story) {
			s.gone("a1").static("a", Healthy).pod("a2", Healthy).after(0).stops("").after(unhealthyGrace).stops("static-a")
		},
		"a hung server is stopped, but only once another serves": func(s *story) {
			s.pod("a1", Unhealthy).runsStatic("").after(unhealthyGrace).runsStatic("a").stops("")
			s.static("a", Healthy).after(minReadyTime).stops("a1")
		},
		"a server that only answers badly is never stopped for nothing": func(s *story) {
			s.pod("a1", Unhealthy).after(time.Hour).stops("")
		},
		"a server that accepts no connections is stopped before it has a replacement": func(s *story) {
			s.notAccepting("a1").after(acceptTimeout - 1).runsStatic("a").stops("").after(1).stops("a1")
		},
		"a server that accepts again starts afresh": func(s *story) {
			s.notAccepting("a1").after(acceptTimeout-1).pod("a1", Unhealthy).notAccepting("a1").after(acceptTimeout - 1).stops("")
		},
		"a starting server may accept no connections": func(s *story) { s.gone("a1").notAccepting("a2").after(time.Hour).stops("") },
		"a server that accepts no connections is left if it has no checkpoint": func(s *story) {
			s.observed.History = History{}
			s.notAccepting("a1").after(time.Hour).stops("")
		},
		"a slow machine's server may accept no connections for longer": func(s *story) {
			s.observed.Slowness = 6
			s.notAccepting("a1").after(6*acceptTimeout - 1).stops("").after(1).stops("a1")
		},
		"a slow machine's pod gets longer to start beside its static pod": func(s *story) {
			s.observed.Slowness = 6
			s.gone("a1").static("a", Healthy).pod("a2", Unhealthy).after(6*startTimeout - 1).stops("").after(1).stops("a2")
		},
		"static pods that do not come up take turns, each longer for a slow machine": func(s *story) {
			s.pod("b1", Healthy).gone("a1").gone("b1").static("b", Unhealthy).after(startTimeout).runsStatic("a").stops("static-b")
			s.gone("static-b").after(startTimeout).runsStatic("a").after(startTimeout).runsStatic("b").hasCheckpoints("ba")
		},
		"a runtime that does not answer changes nothing": func(s *story) {
			s.observed.RuntimeKnown = false
			s.gone("a1").after(time.Hour).hasCheckpoints("a").runsStatic("").gates("").stops("")
		},
		"a pod of unknown health is left alone": func(s *story) {
			s.pod("a1", Unknown).after(time.Hour).runsStatic("").gates("").stops("")
		},
		"a static pod of unknown health is left alone": func(s *story) {
			s.gone("a1").static("a", Unknown).after(time.Hour).runsStatic("a").stops("")
		},
		"a lost history does not end the static pod": func(s *story) {
			s.gone("a1").static("a", Healthy)
			s.observed.History = History{}
			s.after(0).after(time.Hour).runsStatic("a").stops("").pod("a2", Healthy).hasCheckpoints("a").runsStatic("")
		},
		"a static pod that nothing is known of serves until there is a checkpoint": func(s *story) {
			s.observed.History, s.observed.Copies = History{}, nil
			s.static("", Healthy).after(time.Hour).stops("").pod("a2", Healthy).after(unhealthyGrace).stops("static-")
		},
	})
}

func TestElectedComponent(t *testing.T) {
	tellAll(t, Traits{ControlPlane: true, Elected: true}, map[string]func(*story){
		"a leader stays settled while it earns its credit": func(s *story) {
			s.expect("settled", s.actions.Settled, true)
			s.probe(true).expect("worked", s.actions.History.Current.Worked, true).expect("settled", s.actions.Settled, true)
		},
		"a leader is not settled before its pod is on disk": func(s *story) {
			s.probe(true).diskFull = true
			s.pod("b1", Healthy).gone("a1").probe(true).expect("settled", s.actions.Settled, false)
		},
		"a leader that does no work is stopped, and the one that worked goes back in": func(s *story) {
			s.probe(true).pod("b1", Healthy).gone("a1").probe(false)
			s.hasCheckpoints("a").runsStatic("a").stops("b1").gates("b1=false")
			s.static("a", Healthy).after(time.Hour).hasCheckpoints("a").runsStatic("a").pod("a2", Healthy).runsStatic("")
		},
		"a revision that ends whenever it leads is rejected too": func(s *story) {
			s.probe(true).pod("b1", Healthy).gone("a1")
			began := s.now.Add(time.Second)
			s.after(10*time.Second).crashed("b1").after(10*time.Second).pod("b1", Healthy).after(10 * time.Second).crashed("b1")
			s.observed.LeaderProbe = LeaderProbe{Began: began}
			s.after(0).hasCheckpoints("a").runsStatic("a")
		},
		"the revision that worked outlasts edits that never led": func(s *story) {
			s.probe(true).pod("b1", Healthy).pod("c1", Healthy).hasCheckpoints("ca")
			s.gone("a1").gone("b1").probe(true).pod("d1", Healthy).hasCheckpoints("dc")
		},
		"a leader that does no work is stopped while its predecessor still runs": func(s *story) {
			s.probe(true).pod("b1", Healthy).probe(false).hasCheckpoints("a").stops("b1").gates("a1=true b1=false").runsStatic("")
			s.crashed("b1").probe(false).hasCheckpoints("a").pod("b1", Healthy).hasCheckpoints("a").stops("b1")
		},
		"a leader that does no work is stopped beside its predecessor's static pod": func(s *story) {
			s.probe(true).gone("a1").static("a", Healthy).pod("b1", Healthy).probe(false).hasCheckpoints("a").stops("b1").runsStatic("a")
		},
		"of two untried revisions, the innocent one is restored": func(s *story) {
			s.probe(true).pod("b1", Healthy).pod("c1", Healthy).gone("a1").probe(false).stops("c1")
			s.crashed("c1").hasCheckpoints("ba").probe(false).hasCheckpoints("a").stops("b1")
			s.crashed("b1").pod("c1", Healthy).hasCheckpoints("ca").probe(true).expect("worked", s.actions.History.Current.Worked, true)
		},
		"a probe from before a new pod ran is not held against it": func(s *story) {
			s.probe(true).probe(false).pod("b1", Healthy).after(time.Hour).hasCheckpoints("ba").stops("")
		},
		"a new pod is not blamed while another is on its way out": func(s *story) {
			s.probe(true).pod("b1", Healthy).put(Copy{UID: "a1", Revision: "a", Listed: true, Terminating: true, Run: "first", Health: Healthy})
			s.probe(false).hasCheckpoints("ba").gone("a1").after(time.Hour).hasCheckpoints("ba")
		},
		"work done beside a predecessor earns no credit": func(s *story) {
			s.probe(true).pod("b1", Healthy).probe(true).expect("worked", s.actions.History.Current.Worked, false)
		},
		"a probe says nothing while two revisions run, neither known to work": func(s *story) {
			s.pod("b1", Healthy).probe(false).hasCheckpoints("ba").probe(true).expect("worked", s.actions.History.Current.Worked, false)
		},
		"a probe from before the revision ran alone says nothing": func(s *story) {
			s.pod("b1", Healthy).probe(false).gone("a1").after(time.Hour).hasCheckpoints("ba")
		},
		"a revision that has worked is not blamed": func(s *story) {
			s.pod("b1", Healthy).gone("a1").probe(true).probe(false).hasCheckpoints("ba").stops("")
		},
		"the only revision is not blamed": func(s *story) { s.probe(false).hasCheckpoints("a").stops("") },
		"a probe does not change an empty history": func(s *story) {
			s.observed.History, s.observed.Copies = History{}, nil
			s.static("", Healthy).probe(true).expect("history", s.actions.History, History{})
		},
	})
}

func TestOrdinaryPod(t *testing.T) {
	tellAll(t, Traits{}, map[string]func(*story){
		"a moment of readiness proves nothing": func(s *story) {
			s.pod("b1", Healthy).after(minReadyTime-1).pod("b1", Unhealthy).after(time.Hour).hasCheckpoints("a")
		},
		"the kubelet gets time to restart it": func(s *story) {
			s.crashed("a1").after(unhealthyGrace - 1).runsStatic("").after(1).runsStatic("a")
		},
		"after a reboot without the API the static pod runs at once": func(s *story) {
			s.observed.Copies = nil
			s.agentRestarts().runsStatic("a").static("a", Unknown).after(time.Hour).hasCheckpoints("a").stops("")
		},
		"a restart of the agent disturbs nothing": func(s *story) {
			s.agentRestarts().gates("").runsStatic("").after(minReadyTime).gates("a1=true").runsStatic("")
		},
		"an outage of the API starts no second copy": func(s *story) {
			s.pod("a1", Unknown).agentRestarts().after(time.Hour).runsStatic("").pod("a1", Healthy).runsStatic("")
		},
		"it is forgotten once the API has long had no such pod": func(s *story) {
			s.gone("a1").absent(true).runsStatic("").after(absentTimeout - 1).hasCheckpoints("a")
			s.absent(false).absent(true).after(absentTimeout - 1).hasCheckpoints("a").after(1).hasCheckpoints("")
		},
	})
}

func TestExclusivePod(t *testing.T) {
	tellAll(t, Traits{Exclusive: true}, map[string]func(*story){
		"each new pod gets to try the port": func(s *story) {
			s.gone("a1").static("a", Healthy).runsStatic("a").crashed("b1").runsStatic("").after(startTimeout).runsStatic("a")
			s.crashed("c1").runsStatic("")
		},
		"a pod that failed tries again later": func(s *story) {
			s.crashed("a1").after(startTimeout).static("a", Healthy).runsStatic("a").after(releasePortsEvery - startTimeout).runsStatic("")
		},
	})
}
