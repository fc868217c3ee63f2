package standdown

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// restored is the revision of a restore in 2026, and minute what a minute of the clock adds to it.
const restored, minute = 1.78e14, 6e6

func original() identity  { return identity{"uid", 1, 5000} }
func recovered() identity { return identity{"uid", 2, restored} }

func TestOnlyALaterRecoveryOfTheSameClusterReplacesIt(t *testing.T) {
	for name, c := range map[string]struct {
		own, other identity
		want       bool
	}{
		"a recovery":                            {original(), recovered(), true},
		"a second recovery":                     {recovered(), identity{"uid", 3, restored + minute}, true},
		"the old cluster":                       {recovered(), original(), false},
		"an earlier recovery":                   {identity{"uid", 3, restored + minute}, recovered(), false},
		"a member of its own that is ahead":     {recovered(), identity{"uid", 2, restored + minute}, false},
		"another cluster with the same CA":      {original(), identity{"other", 2, restored}, false},
		"a copy that no recovery has made":      {original(), identity{"uid", 2, 1e9}, false},
		"any cluster, while its own is unknown": {identity{}, identity{"", 2, restored}, false},
	} {
		if got := c.other.replaces(c.own); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTwoClustersNeverBothStandDown(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	newMember := func(clusterID uint64) (stored, present identity) {
		present = identity{"uid", clusterID, restored + random.Int64N(5*revisionMargin)}
		stored = identity{"uid", clusterID, present.Revision - random.Int64N(revisionMargin)}
		return stored, present
	}
	decided := 0
	for range 2000 {
		storedA, a := newMember(1)
		storedB, b := newMember(2)
		if a.replaces(storedB) {
			decided++
			if b.replaces(storedA) || a.Revision <= b.Revision {
				t.Fatalf("%v, stored as %v, replaces %v, stored as %v", a, storedA, b, storedB)
			}
		}
	}
	if decided < 200 {
		t.Errorf("only %d stopped their control plane", decided)
	}
}

// newWatcher has a data directory, and knows the servers "dead" and "known". A server that is not in answers hangs.
func newWatcher(t *testing.T, answers map[string]identity) *Watcher {
	w := NewWatcher(nodestate.Node{Root: t.TempDir()}, nil, slog.New(slog.DiscardHandler))
	w.hasQuorum = func(context.Context) bool { return true }
	w.announceTo = func(context.Context, string) {}
	w.stored.Dir = statefile.Dir{t.TempDir()}
	if err := os.Mkdir(filepath.Join(w.stored.Dir[0], "wal"), 0o700); err != nil {
		t.Fatal(err)
	}
	w.servers = func() []string { return []string{"dead", "known"} }
	w.queryIdentity = func(ctx context.Context, address string) (identity, error) {
		if answer, found := answers[address]; found {
			return answer, nil
		}
		<-ctx.Done()
		return identity{}, errors.New("no answer")
	}
	return w
}

func TestWait(t *testing.T) {
	for name, c := range map[string]struct {
		stored  identity
		answers map[string]identity
		want    string
	}{
		"its member is silent after a boot": {original(), map[string]identity{"known": recovered()}, "known"},
		"its member answers":                {identity{}, map[string]identity{"127.0.0.1": original(), "known": recovered()}, "known"},
		"a new address is announced":        {original(), map[string]identity{"known": original(), "announced": recovered()}, "announced"},
		"the old cluster is announced":      {recovered(), map[string]identity{"known": original(), "announced": original()}, ""},
		"its own identity is unknown":       {identity{}, map[string]identity{"known": recovered()}, ""},
		"nothing answers":                   {original(), nil, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWatcher(t, c.answers)
			if c.stored != (identity{}) {
				if err := w.stored.Write(memberState{identity: c.stored}); err != nil {
					t.Fatal(err)
				}
			}
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			time.AfterFunc(2*time.Minute+quickPoll/2, func() { w.HandleAnnouncement("announced") })
			if got, err := w.WaitForReplacement(ctx); got != c.want || (err == nil) != (c.want != "") {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		})
	}
}

func TestAClusterThatRanDuringARecoveryElsewhereKeepsRunning(t *testing.T) {
	const restore = 10 * time.Minute
	for name, c := range map[string]struct {
		address string
		// The member has no quorum between these times.
		lost, back time.Duration
		standsDown bool
	}{
		"a test recovery":                         {"announced", 0, 0, false},
		"a test recovery, and an outage after it": {"announced", restore + time.Minute, restore + 2*time.Minute, false},
		"a recovery during an outage":             {"announced", restore - time.Minute, restore + time.Minute, true},
		"a recovery by a member that was cut off": {"known", 0, 0, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			// This clock begins in 2000, and a restore's revision counts as one only from 2002 on.
			time.Sleep(25 * 365 * 24 * time.Hour)
			began := time.Now()
			w := newWatcher(t, nil)
			w.hasQuorum = func(context.Context) bool { return time.Since(began) < c.lost || time.Since(began) >= c.back }
			w.queryIdentity = func(_ context.Context, address string) (identity, error) {
				switch {
				case address == localMember:
					return original(), nil
				case address == c.address && time.Since(began) > 2*restore:
					return identity{"uid", 2, began.Add(restore).UnixMilli() * RevisionsPerMillisecond}, nil
				}
				return identity{}, errors.New("no answer")
			}
			ctx, cancel := context.WithTimeout(t.Context(), 3*restore)
			defer cancel()
			time.AfterFunc(2*restore+time.Second, func() { w.HandleAnnouncement("announced") })
			if _, err := w.WaitForReplacement(ctx); (err == nil) != c.standsDown {
				t.Errorf("%s: got %v", name, err)
			}
		})
	}
}

func TestOnlyTheLaterRecoveryAnswersAnAnnouncement(t *testing.T) {
	w := newWatcher(t, map[string]identity{"earlier": recovered(), "later": {"uid", 4, restored + 2*minute}})
	if err := w.stored.Write(memberState{identity: identity{"uid", 3, restored + minute}}); err != nil {
		t.Fatal(err)
	}
	var told []string
	w.announceTo = func(_ context.Context, address string) { told = append(told, address) }
	if w.isReplacedBy(t.Context(), "earlier") || !w.isReplacedBy(t.Context(), "later") || !slices.Equal(told, []string{"earlier"}) {
		t.Errorf("the node stops for the wrong recovery, or has announced %q", told)
	}
}

func TestASpanEndsAtARestartOrAPause(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	h := quorumHistory{}.withQuorumAt(at(0), false).withQuorumAt(at(30), true).withQuorumAt(at(50), false).withQuorumAt(at(500), true)
	for second, want := range map[int64]bool{-1: false, 15: true, 40: false, 100: false, 501: false} {
		if got := h.hadQuorumAt(at(second)); got != want {
			t.Errorf("at %d s: got %t", second, got)
		}
	}
	for range 2 * spansKept {
		h = h.withQuorumAt(at(600), false)
	}
	if len(h) != spansKept {
		t.Errorf("%d spans are kept", len(h))
	}
}
