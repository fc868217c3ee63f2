package recovery

import (
	"math/rand/v2"
	"testing"
	"time"
)

func noon() time.Time { return time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC) }

func TestBumpMovesForwardWhateverTheClockSays(t *testing.T) {
	restored := 5000 + revisionBump(5000, noon())
	for _, now := range []time.Time{{}, time.Unix(0, 0), noon().AddDate(-1, 0, 0)} {
		if by := revisionBump(restored, now); by < minRevisionBump {
			t.Errorf("at %s the revision moves by %d", now, by)
		}
	}
	// Some clients read a resource version as a JSON number.
	if late := revisionBump(0, noon().AddDate(100, 0, 0)); late >= 1<<53 {
		t.Errorf("%d is not exact as a float", late)
	}
}

func TestEveryRestorePassesWhatClientsHaveSeen(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		now, seen := noon(), int64(5000)
		var backups []int64
		work := func() {
			seconds := 60 + random.Int64N(1<<(6+random.IntN(14)))
			now, seen = now.Add(time.Duration(seconds)*time.Second), seen+1+random.Int64N(1000*seconds)
		}
		for restores := range 5 {
			backups = append(backups, seen)
			work()
			which := random.IntN(len(backups))
			restored := backups[which] + revisionBump(backups[which], now)
			if restored <= seen {
				t.Fatalf("restore %d, of backup %d, gives revision %d, and clients have seen %d", restores+1, which+1, restored, seen)
			}
			seen = restored
			work()
		}
	}
}
