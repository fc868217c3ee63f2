package rollout

import (
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
)

// podRun returns the results of a probe pod that starts, and whose check of DNS has that state.
func podRun(dns checks.State) checks.Results {
	return checks.Results{checks.PodStart.From(nil), {Name: checks.PodDNS, State: dns}}
}

func TestComparisonInATrial(t *testing.T) {
	const ok, failing, unknown = checks.OK, checks.Failing, checks.Unknown
	for name, c := range map[string]struct {
		before                 checks.State
		runs                   []checks.State
		expected               []checks.Name
		needsRun, keepsFailing bool
	}{
		"no run yet":                {before: ok, needsRun: true},
		"no difference":             {before: ok, runs: []checks.State{ok}},
		"one failure":               {before: ok, runs: []checks.State{failing}, needsRun: true},
		"a failure that ends":       {before: ok, runs: []checks.State{failing, ok}},
		"a failure that lasts":      {before: ok, runs: []checks.State{failing, failing}, needsRun: true, keepsFailing: true},
		"the cluster's DNS is down": {before: ok, runs: []checks.State{failing, unknown, failing}, needsRun: true},
		"it never worked":           {before: failing, runs: []checks.State{failing, failing}},
		"the user means it":         {before: ok, runs: []checks.State{failing, failing}, expected: []checks.Name{checks.PodDNS}},
	} {
		comparison := Comparison{}.WithBaseline(podRun(c.before))
		for _, state := range c.runs {
			comparison = comparison.WithRun(podRun(state), c.expected)
		}
		if comparison.NeedsRun() != c.needsRun || comparison.KeepsFailing() != c.keepsFailing {
			t.Errorf("%s: got %+v", name, comparison)
		}
	}
	if full := (Comparison{}).WithBaseline(checks.Results{checks.PodStart.Result(unknown, "no room")}); full.NeedsRun() {
		t.Error("a node that could run no probe pod before the change waits for one")
	}
}

func TestASuspectIsBlamedOnlyIfItsPredecessorPassesAgain(t *testing.T) {
	suspect := func(c Comparison) Comparison {
		return c.WithBaseline(podRun(checks.OK)).WithRun(podRun(checks.Failing), nil).WithRun(podRun(checks.Failing), nil)
	}
	if _, verdict := suspect(Comparison{}).WithRecheck(podRun(checks.OK)); verdict != Blamed {
		t.Errorf("the predecessor passes: got verdict %d", verdict)
	}
	// A change that breaks the node for good must not be tried for ever.
	var c Comparison
	for _, want := range []Verdict{Excused, Excused, Blamed} {
		var verdict Verdict
		if c, verdict = suspect(c).WithRecheck(podRun(checks.Failing)); verdict == Undecided {
			c, verdict = c.WithRecheck(podRun(checks.Failing))
		}
		if verdict != want {
			t.Fatalf("the predecessor fails too: got verdict %d, want %d", verdict, want)
		}
	}
}

func TestAProbationHasFewRuns(t *testing.T) {
	var runs int
	for at := time.Duration(0); at < 10*time.Minute; at = (Comparison{}).NextProbationRun(at, 15*time.Second) {
		runs++
	}
	if next := (Comparison{Failing: 1}).NextProbationRun(time.Minute, 15*time.Second); runs != 6 || next != time.Minute {
		t.Errorf("got %d runs, and the one after a failure at 1m is due at %s", runs, next)
	}
}
