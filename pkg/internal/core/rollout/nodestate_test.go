package rollout

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func observedWith(edits ...func(*NodeObservation)) NodeObservation {
	observed := NodeObservation{
		Permit: Permit{Change: "c", Parts: []string{"template@2"}, Stage: Permitted}, PodUID: "pod", Probation: time.Minute,
		Wanted: &nodestate.Revision{Version: "1.34.3", SHA256: "new"}, Checkpoint: nodestate.Revision{Version: "1.33.4", SHA256: "old"},
	}
	for _, edit := range edits {
		edit(&observed)
	}
	return observed
}

func TestANodesProgress(t *testing.T) {
	proposed := func(s *NodeObservation) { s.Permit.Stage = Proposed }
	checkpointed := func(s *NodeObservation) { s.Checkpoint = *s.Wanted }
	failed := func(s *NodeObservation) {
		s.Failure, s.FailedIn = "exited", fmt.Sprintf("c.%x", time.Unix(1e9, 0).UnixNano())
	}
	permitted := observedWith()
	for name, c := range map[string]struct {
		// Each is seen 40 s after the one before.
		observed         []NodeObservation
		try, done, tried bool
		failure          string
	}{
		"it waits for a permit":       {observed: []NodeObservation{observedWith(proposed)}},
		"and for its runner":          {observed: []NodeObservation{observedWith(func(s *NodeObservation) { s.Wanted = nil })}},
		"and then tries":              {observed: []NodeObservation{permitted}, try: true},
		"what it runs needs no trial": {observed: []NodeObservation{observedWith(proposed, checkpointed)}, done: true},
		"a trial passes":              {observed: []NodeObservation{permitted, observedWith(checkpointed)}, done: true, tried: true},
		"a failure stands":            {observed: []NodeObservation{permitted, observedWith(failed), permitted}, failure: "exited"},
		"until a retry": {
			observed: []NodeObservation{permitted, observedWith(failed), observedWith(failed, func(s *NodeObservation) { s.Permit.Change = "d" })},
			try:      true,
		},
		"or until it is reverted and made again": {
			observed: []NodeObservation{
				permitted, observedWith(failed), observedWith(func(s *NodeObservation) { s.Permit.Change = "d" }), observedWith(failed),
			},
			try: true,
		},
		"a kubelet that ends its pod": {
			observed: []NodeObservation{permitted, observedWith(func(s *NodeObservation) { s.PodUID = "next" })},
			failure:  "its pod ended during the trial",
		},
		"an invalid config": {observed: []NodeObservation{observedWith(func(s *NodeObservation) { s.Permit.Invalid = "no" })}, failure: "no"},
		"a failure soon after the trial": {
			observed: []NodeObservation{permitted, observedWith(checkpointed), observedWith(checkpointed, failed)},
			done:     true, tried: true, failure: "soon after its trial, exited",
		},
		"a kubelet that is taken back in its probation": {
			observed: []NodeObservation{permitted, observedWith(checkpointed), observedWith(failed)}, failure: "exited",
		},
		"it is not tried again under its old permit": {observed: []NodeObservation{permitted, observedWith(checkpointed), permitted, permitted}},
		"but under a new one": {
			observed: []NodeObservation{permitted, observedWith(checkpointed), permitted, observedWith(proposed), permitted}, try: true,
		},
		"a failure long after the trial does not count": {
			observed: []NodeObservation{permitted, observedWith(checkpointed), observedWith(checkpointed), observedWith(checkpointed, failed)},
			done:     true, tried: true,
		},
	} {
		var r NodeState
		var try bool
		for i, observed := range c.observed {
			if r, try = r.Update(observed, time.Unix(1e9+40*int64(i), 0)); try {
				r.TriedIn = observed.PodUID
			}
		}
		if p := r.Progress; try != c.try || p.Done != c.done || p.Tried != c.tried || p.Failure != c.failure || (len(r.Applied) > 0) != c.done {
			t.Errorf("%s: try %v with %+v", name, try, r)
		}
	}
}

func TestANodeTriesOnlyWhatIsPermittedAndHasNotFailed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var r NodeState
	var tries int
	failedChange := ""
	for i := range 5000 {
		observed := observedWith(func(s *NodeObservation) {
			s.Permit.Change, s.Permit.Stage = fmt.Sprint(i/20), []Stage{Proposed, Draining, Permitted}[random.IntN(3)]
			switch random.IntN(20) {
			case 0:
				s.Wanted = nil
			case 1:
				s.Failure, s.FailedIn, failedChange = "exited", r.Trial, r.Progress.Change
			}
		})
		var try bool
		if r, try = r.Update(observed, time.Unix(int64(i), 0)); try {
			tries++
			if observed.Permit.Stage != Permitted || observed.Wanted == nil || observed.Permit.Change == failedChange {
				t.Fatalf("step %d tries %+v with %+v", i, observed, r)
			}
		}
	}
	if tries == 0 {
		t.Error("nothing was ever tried")
	}
}
