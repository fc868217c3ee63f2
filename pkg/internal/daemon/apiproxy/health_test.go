package apiproxy

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/system/apihealth"
)

// history plays probes: q is a quick ready answer, s a slow one, n not ready, u refused, and . a second of silence.
func history(probes string) (r probeHistory) {
	for _, probe := range probes {
		switch probe {
		case 'q':
			r = r.withProbe(apihealth.Ready, nil, 5*time.Millisecond, probeInterval)
		case 's':
			r = r.withProbe(apihealth.Ready, nil, 2*time.Second, probeInterval)
		case 'n':
			r = r.withProbe(apihealth.NotReady, nil, 0, probeInterval)
		case 'u':
			r = r.withProbe(apihealth.Unreachable, nil, 0, probeInterval)
		case '.':
			r.pendingFor += time.Second
		}
	}
	return r
}

func TestShouldDisconnect(t *testing.T) {
	for name, test := range map[string]struct {
		own, sibling string
		left, want   bool
	}{
		"healthy":                    {own: "qqq", sibling: "qqq"},
		"a short failure":            {own: "qnn", sibling: "qqq"},
		"a lasting failure":          {own: "qnnnn", sibling: "qqq", want: true},
		"refusing":                   {own: "quuuu", sibling: "qqq", want: true},
		"failing, then silent":       {own: "qn...", sibling: "qqq", want: true},
		"failing now and then":       {own: "nnqnnqnn", sibling: "qqq"},
		"nowhere to go":              {own: "nnnnnnnn", sibling: "qqqqn"},
		"sibling unknown":            {own: "nnnnnnnn"},
		"sibling only just back":     {own: "nnnnnnnn", sibling: "nnnnnq"},
		"sibling back for good":      {own: "nnnnnnnn", sibling: "nnnnnqqq", want: true},
		"sibling past an election":   {own: "uuuu", sibling: "qqqsnq", want: true},
		"sibling usually slow":       {own: "nnnn", sibling: "ssssq"},
		"sibling slow just now":      {own: "nnnn", sibling: "qqqqs"},
		"sibling silent":             {own: "nnnn", sibling: "qqqq.."},
		"a slow sibling beats none":  {own: "uuuuuuuuu", sibling: "sssss", want: true},
		"left the list":              {left: true, sibling: "q", want: true},
		"left, successor not ready":  {left: true, sibling: "n"},
		"left, successor not probed": {left: true},
	} {
		c := backendSet{backends: []string{"own", "sibling"}}
		if test.left {
			c.backends = c.backends[1:]
		}
		histories := probeHistories{"own": history(test.own), "sibling": history(test.sibling)}
		if got := c.shouldDisconnect("own", histories, probeInterval); got != test.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

// simulate probes three servers, and returns when one is first slower than a peer, and which.
func simulate(random *rand.Rand, latency func(server string, now time.Duration) time.Duration) (time.Duration, string) {
	const tick = probeInterval / ticksPerProbe
	servers, rs := []string{"a", "b", "c"}, probeHistories{}
	next, takes := map[string]time.Duration{}, map[string]time.Duration{}
	for _, server := range servers {
		next[server] = time.Duration(random.IntN(ticksPerProbe)) * tick
	}
	for now := time.Duration(0); now < time.Minute; now += tick {
		for _, server := range servers {
			if now < next[server] {
				continue
			}
			r := rs[server]
			if r.pendingFor == 0 {
				takes[server] = latency(server, now)
			}
			if r.pendingFor += tick; r.pendingFor >= takes[server] {
				next[server] = now + tick - r.pendingFor + probeInterval
				r = r.withProbe(apihealth.Ready, nil, takes[server], probeInterval)
			}
			rs[server] = r
			if rs.slowerThanPeer(server, probeInterval) {
				return now, server
			}
		}
	}
	return 0, ""
}

func TestSlownessIsNotLoss(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	between := func(low, high time.Duration) time.Duration {
		return low + time.Duration(random.Int64N(int64(high-low)))
	}
	for range 100 {
		onset, least := between(5*time.Second, 10*time.Second), between(time.Millisecond, 2500*time.Millisecond)
		at, lost := simulate(random, func(_ string, now time.Duration) time.Duration {
			if now < onset {
				return 10 * time.Millisecond
			}
			return between(least, 4*least)
		})
		if lost != "" {
			t.Fatalf("with all answers taking %s or up to four times that, %s is given up at %s", least, lost, at)
		}
		at, lost = simulate(random, func(server string, now time.Duration) time.Duration {
			if server == "b" && now >= onset {
				return neverReady
			}
			return between(time.Millisecond, 100*time.Millisecond)
		})
		if lost != "b" || at < onset || at > onset+5*time.Second {
			t.Fatalf("b is cut off at %s, and %q is given up at %s", onset, lost, at)
		}
	}
}

func TestRanked(t *testing.T) {
	rs := probeHistories{"ready": {health: apihealth.Ready}, "busy": {health: apihealth.NotReady}, "gone": {health: apihealth.Unreachable}}
	for local, want := range map[apihealth.Health]string{
		apihealth.Ready: "local ready new busy gone", apihealth.Unknown: "ready local new busy gone",
		apihealth.NotReady: "ready new local busy gone", apihealth.Unreachable: "ready new busy local gone",
	} {
		rs["local"] = probeHistory{health: local}
		for salt := range 20 {
			c := backendSet{backends: []string{"gone", "busy", "new", "ready", "local"}, preferred: "local"}
			if got := strings.Join(c.ranked(rs, strconv.Itoa(salt)), " "); got != want {
				t.Fatalf("with the local server %s: %s", local, got)
			}
		}
	}
}

func TestRankingIsStableAndSpreadsNodes(t *testing.T) {
	first := map[string]int{}
	for i := range 300 {
		salt := strconv.Itoa(i)
		order := backendSet{backends: []string{"a", "b", "c"}}.ranked(nil, salt)
		first[order[0]]++
		grown := backendSet{backends: []string{"d", "c", "b", "a"}}.ranked(nil, salt)
		if !slices.Equal(slices.DeleteFunc(grown, func(b string) bool { return b == "d" }), order) {
			t.Fatalf("a fourth server upsets the order %v", order)
		}
	}
	if min(first["a"], first["b"], first["c"]) < 75 {
		t.Errorf("nodes go first to %v", first)
	}
}
