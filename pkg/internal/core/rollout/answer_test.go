package rollout

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func seenWith(edits ...func(*Seen)) Seen {
	seen := Seen{
		Order: Order{Change: "c", Parts: []string{"template@2"}, Stage: Permitted}, PodUID: "pod", Probation: time.Minute,
		Wanted: &nodestate.Revision{Version: "1.34.3", SHA256: "new"}, Checkpoint: nodestate.Revision{Version: "1.33.4", SHA256: "old"},
	}
	for _, edit := range edits {
		edit(&seen)
	}
	return seen
}

func TestANodesAnswer(t *testing.T) {
	proposed := func(s *Seen) { s.Order.Stage = Proposed }
	checkpointed := func(s *Seen) { s.Checkpoint = *s.Wanted }
	failed := func(s *Seen) { s.Failure, s.FailedIn = "exited", fmt.Sprintf("c.%x", time.Unix(1e9, 0).UnixNano()) }
	permitted := seenWith()
	for name, c := range map[string]struct {
		// Each is seen 40 s after the one before.
		seen             []Seen
		try, done, tried bool
		failure          string
	}{
		"it waits for a permit":                  {seen: []Seen{seenWith(proposed)}},
		"and for its runner":                     {seen: []Seen{seenWith(func(s *Seen) { s.Wanted = nil })}},
		"and then tries":                         {seen: []Seen{permitted}, try: true},
		"what it runs needs no trial":            {seen: []Seen{seenWith(proposed, checkpointed)}, done: true},
		"a trial passes":                         {seen: []Seen{permitted, seenWith(checkpointed)}, done: true, tried: true},
		"a failure stands":                       {seen: []Seen{permitted, seenWith(failed), permitted}, failure: "exited"},
		"until a retry":                          {seen: []Seen{permitted, seenWith(failed), seenWith(failed, func(s *Seen) { s.Order.Change = "d" })}, try: true},
		"or until it is reverted and made again": {seen: []Seen{permitted, seenWith(failed), seenWith(func(s *Seen) { s.Order.Change = "d" }), seenWith(failed)}, try: true},
		"a kubelet that ends its pod":            {seen: []Seen{permitted, seenWith(func(s *Seen) { s.PodUID = "next" })}, failure: "its pod ended during the trial"},
		"an invalid config":                      {seen: []Seen{seenWith(func(s *Seen) { s.Order.Invalid = "no" })}, failure: "no"},
		"a failure soon after the trial":         {seen: []Seen{permitted, seenWith(checkpointed), seenWith(checkpointed, failed)}, done: true, tried: true, failure: "soon after its trial, exited"},
		"but not one long after":                 {seen: []Seen{permitted, seenWith(checkpointed), seenWith(checkpointed), seenWith(checkpointed, failed)}, done: true, tried: true},
	} {
		var r Record
		var try bool
		for i, seen := range c.seen {
			if r, try = r.Answer(seen, time.Unix(1e9+40*int64(i), 0)); try {
				r.TriedIn = seen.PodUID
			}
		}
		if p := r.Progress; try != c.try || p.Done != c.done || p.Tried != c.tried || p.Failure != c.failure || (len(r.Applied) > 0) != c.done {
			t.Errorf("%s: try %v with %+v", name, try, r)
		}
	}
}

func TestANodeTriesOnlyWhatIsPermittedAndHasNotFailed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var r Record
	var tries int
	failedChange := ""
	for i := range 5000 {
		seen := seenWith(func(s *Seen) {
			s.Order.Change, s.Order.Stage = fmt.Sprint(i/20), []Stage{Proposed, Draining, Permitted}[random.IntN(3)]
			switch random.IntN(20) {
			case 0:
				s.Wanted = nil
			case 1:
				s.Failure, s.FailedIn, failedChange = "exited", r.Trial, r.Progress.Change
			}
		})
		var try bool
		if r, try = r.Answer(seen, time.Unix(int64(i), 0)); try {
			if tries++; seen.Order.Stage != Permitted || seen.Wanted == nil || seen.Order.Change == failedChange {
				t.Fatalf("step %d tries %+v with %+v", i, seen, r)
			}
		}
	}
	if tries == 0 {
		t.Error("nothing was ever tried")
	}
}
