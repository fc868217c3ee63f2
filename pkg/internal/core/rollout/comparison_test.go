package rollout

import (
	"slices"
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
		comparison := Comparison{}.WithBaseline(podRun(c.before)).WithBaseline(podRun(c.before))
		for _, state := range c.runs {
			comparison = comparison.WithRun(podRun(state), c.expected)
		}
		if comparison.NeedsRun() != c.needsRun || comparison.KeepsFailing() != c.keepsFailing {
			t.Errorf("%s: got %+v", name, comparison)
		}
	}
	if filled := (Comparison{}).WithBaseline(podRun(ok)).WithRun(checks.Results{checks.PodStart.Skip("no room")}, nil); filled.NeedsRun() {
		t.Error("a node that has no room for the probe pod after the change waits for one")
	}
}

func TestABaselineLeavesOutNoCheckByChance(t *testing.T) {
	notReady := checks.Results{checks.PodStart.Result(checks.Unknown, "not Ready")}
	for name, c := range map[string]struct {
		// The baseline is complete after the last of the runs, and not before.
		runs   []checks.Results
		passed string
	}{
		"all pass":              {[]checks.Results{podRun(checks.OK)}, "pod-dns,pod-start"},
		"one fails once":        {[]checks.Results{podRun(checks.Failing), podRun(checks.OK)}, "pod-dns,pod-start"},
		"one keeps failing":     {[]checks.Results{podRun(checks.Failing), podRun(checks.Unknown)}, "pod-start"},
		"a node that is full":   {[]checks.Results{{checks.PodStart.Skip("no room")}}, ""},
		"a node that is slow":   {[]checks.Results{notReady, {}, notReady, podRun(checks.OK)}, "pod-dns,pod-start"},
		"one that is not Ready": {slices.Repeat([]checks.Results{notReady}, maxUnstarted+failingRuns), ""},
	} {
		var comparison Comparison
		for i, run := range c.runs {
			if comparison = comparison.WithBaseline(run); comparison.HasBaseline != (i == len(c.runs)-1) {
				t.Errorf("%s: after %d runs, got %+v", name, i+1, comparison)
			}
		}
		if got := checks.Join(comparison.Passed); got != c.passed {
			t.Errorf("%s: passed %q", name, got)
		}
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

func TestChecksThatCouldNotRunCountOnlyInASecondTrial(t *testing.T) {
	c := Comparison{}.WithBaseline(podRun(checks.OK))
	for _, want := range []Verdict{Excused, Blamed} {
		var verdict Verdict
		if c, verdict = c.WithRun(podRun(checks.Unknown), nil).WithRecheck(podRun(checks.OK)); verdict != want {
			t.Fatalf("got verdict %d, want %d", verdict, want)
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
