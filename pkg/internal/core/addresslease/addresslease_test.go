package addresslease

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestObserve(t *testing.T) {
	for name, c := range map[string]struct {
		holder   string
		slowdown int
		after    time.Duration
		want     bool
	}{
		"nobody has it":           {"", 1, 0, true},
		"just renewed":            {"own", 1, 0, false},
		"due for renewal":         {"own", 1, RenewEvery, true},
		"another has it":          {"other", 1, Duration - time.Millisecond, false},
		"another has gone silent": {"other", 1, Duration, true},
		"on a slow machine":       {"other", 6, 5 * Duration, false},
	} {
		o, start := Observer{Node: "own", Slowdown: c.slowdown}, time.Unix(1e9, 0)
		o.Observe(Record{c.holder, 7}, start)
		if got := o.Observe(Record{c.holder, 7}, start.Add(c.after)); got != c.want {
			t.Errorf("%s: writes: %t", name, got)
		}
	}
}

func TestAnElectionCountsTowardsTheWaitButDoesNotEndIt(t *testing.T) {
	o, start := Observer{Node: "own"}, time.Unix(1e9, 0)
	o.Observe(Record{"other", 7}, start)
	if o.Observe(Record{"other", 8}, start.Add(Duration)) || o.Observe(Record{"other", 8}, start.Add(Duration+RenewEvery)) {
		t.Error("a live holder has had no time to renew")
	}
	if !o.Observe(Record{"other", 8}, start.Add(2*Duration-RenewEvery)) {
		t.Error("the whole wait has begun again")
	}
}

// Nodes read the lease twice a second at their own moments, and go down and come back at random.
func TestTheLeaseStaysWithALiveHolderAndLeavesADeadOne(t *testing.T) {
	const tick, ticksPerRead = 100 * time.Millisecond, 5
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		observers := []*Observer{{Node: "a"}, {Node: "b"}, {Node: "c"}}
		phases := random.Perm(ticksPerRead)
		var record Record
		var down string
		now, changed := time.Unix(1e9, 0), time.Unix(1e9, 0)
		for step := range 3000 {
			now = now.Add(tick)
			if now.Sub(changed) > 2*Duration && random.IntN(20) == 0 {
				down, changed = observers[random.IntN(len(observers))].Node, now
			}
			for i, o := range observers {
				if o.Node == down || step%ticksPerRead != phases[i] || !o.Observe(record, now) {
					continue
				}
				if record.Holder != "" && record.Holder != o.Node && record.Holder != down {
					t.Fatalf("seed %d: %s takes the lease from %s, which is up", seed, o.Node, record.Holder)
				}
				record = Record{o.Node, record.Revision + 1}
			}
			if down != "" && record.Holder == down && now.Sub(changed) > Duration+RenewEvery {
				t.Fatalf("seed %d: %s has been down for %s, and still has the lease", seed, down, now.Sub(changed))
			}
		}
	}
}
