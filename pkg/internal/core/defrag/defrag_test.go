package defrag

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const mib = 1 << 20

// threeMembers is what member 2 sees of a healthy cluster that member 1 leads. Each member has these sizes, in MiB.
func threeMembers(size, inUse int64) Observation {
	o := Observation{Own: 2, Leader: 1, Quota: 2048 * mib, SinceDefragment: time.Hour, DiskFree: 50_000 * mib, DiskSize: 100_000 * mib}
	for id := range uint64(3) {
		o.Members = append(o.Members, Member{ID: id + 1, Answers: true, Size: size * mib, InUse: inUse * mib})
	}
	return o
}

func TestDecide(t *testing.T) {
	full := func(o *Observation) { o.NoSpace, o.Compacted = true, true }
	for name, c := range map[string]struct {
		size, inUse int64
		edit        func(*Observation)
		want        Action
	}{
		"a small database":                {size: 60, inUse: 10},
		"mostly in use":                   {size: 900, inUse: 600},
		"mostly free":                     {size: 900, inUse: 300, want: Defragment},
		"nearly full, with some free":     {size: 1800, inUse: 1500, want: Defragment},
		"nearly full, with little free":   {size: 1800, inUse: 1700},
		"the leader waits":                {size: 900, inUse: 300, edit: func(o *Observation) { o.Own = 1 }},
		"the second follower waits":       {size: 900, inUse: 300, edit: func(o *Observation) { o.Own = 3 }},
		"another member is down":          {size: 900, inUse: 300, edit: func(o *Observation) { o.Members[2] = Member{ID: 3} }},
		"it was just tried":               {size: 900, inUse: 300, edit: func(o *Observation) { o.SinceDefragment = time.Minute }},
		"the copy would get pods evicted": {size: 900, inUse: 300, edit: func(o *Observation) { o.DiskFree = 15_200 * mib }},
		"no leader":                       {size: 900, inUse: 300, edit: func(o *Observation) { o.Leader = 0 }},
		"an unknown quota":                {size: 900, inUse: 300, edit: func(o *Observation) { o.Quota = 0 }},
		"the only member": {
			size: 900, inUse: 300, edit: func(o *Observation) { o.Own, o.Members = 1, o.Members[:1] }, want: Defragment,
		},
		"NOSPACE":                                 {size: 2048, inUse: 2048, edit: func(o *Observation) { o.NoSpace = true }, want: Compact},
		"NOSPACE, and compacted":                  {size: 2048, inUse: 100, edit: full, want: Defragment},
		"NOSPACE, and defragmented":               {size: 100, inUse: 100, edit: full, want: Disarm},
		"NOSPACE of live data":                    {size: 2048, inUse: 2040, edit: full},
		"NOSPACE, with a member that may be busy": {size: 2048, inUse: 100, edit: func(o *Observation) { full(o); o.Members[2] = Member{ID: 3} }},
		"NOSPACE, with a member down": {
			size: 2048, inUse: 100, edit: func(o *Observation) { full(o); o.Members[2], o.UnchangedFor = Member{ID: 3}, turn }, want: Defragment,
		},
		"the first follower does not take its turn": {
			size: 900, inUse: 300, edit: func(o *Observation) { o.Own, o.UnchangedFor = 3, turn }, want: Defragment,
		},
		"which is not yet the leader's":      {size: 900, inUse: 300, edit: func(o *Observation) { o.Own, o.UnchangedFor = 1, turn }},
		"NOSPACE, with no room for the copy": {size: 2048, inUse: 1000, edit: func(o *Observation) { full(o); o.DiskFree = 1000 * mib }},
	} {
		o := threeMembers(c.size, c.inUse)
		if c.edit != nil {
			c.edit(&o)
		}
		if got := Decide(o); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// Each round, every node decides on the same sizes, as if they had all read them at once.
func TestMembersTakeTurnsAndEndTheAlarmOnlyWithRoom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var defragmented, disarmed int
	for range 2000 {
		o := threeMembers(0, 0)
		o.Leader, o.NoSpace, o.Compacted = 1+random.Uint64N(3), random.IntN(2) == 0, true
		inUse := random.Int64N(o.Quota)
		for i := range o.Members {
			o.Members[i].InUse, o.Members[i].Size = inUse, inUse+random.Int64N(o.Quota-inUse+1)
		}
		for range 5 {
			by := map[Action][]int{}
			for i, m := range o.Members {
				o.Own = m.ID
				by[Decide(o)] = append(by[Decide(o)], i)
			}
			if len(by[Defragment]) > 1 {
				t.Fatalf("members %v defragment at once: %+v", by[Defragment], o)
			}
			if len(by[Disarm]) > 0 {
				if slices.ContainsFunc(o.Members, func(m Member) bool { return m.Size > o.Quota/100*96 }) {
					t.Fatalf("the alarm ends with no room: %+v", o)
				}
				o.NoSpace, disarmed = false, disarmed+1
			}
			for _, i := range by[Defragment] {
				o.Members[i].Size, defragmented = inUse, defragmented+1
			}
		}
		if o.NoSpace && inUse < o.Quota/10*9 {
			t.Fatalf("the alarm stays, although there is room: %+v", o)
		}
	}
	if defragmented == 0 || disarmed == 0 {
		t.Errorf("%d defragmentations and %d ended alarms", defragmented, disarmed)
	}
}
