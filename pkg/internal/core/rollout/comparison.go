package rollout

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
)

const (
	// failingRuns is how many runs in a row a check must fail to count against a kubelet. It is also how many runs the
	// predecessor gets to pass that check again.
	failingRuns = 2
	// maxExcuses is how often a change is tried again because its predecessor failed the same check.
	maxExcuses = 2
	// maxUnstarted is how many runs under a predecessor do not count because the probe pod could not be tried, as on a node that is
	// not Ready yet. They are about a second apart.
	maxUnstarted = 15
)

// Comparison compares the checks of a node's pods under a new kubelet with those under its predecessor. A check counts against
// the new kubelet only if it passed before, fails now, and passes again once the predecessor is back.
type Comparison struct {
	// Passed are the checks that passed under the predecessor. HasBaseline says that those have run.
	Passed      []checks.Name `json:"passed,omitempty"`
	HasBaseline bool          `json:"hasBaseline,omitempty"`
	// Runs counts the runs under the new kubelet. Regressions are those of the last, and Failing counts the latest runs in a row
	// in which one of them was Failing and not just Unknown.
	Runs        int            `json:"runs,omitempty"`
	Regressions checks.Results `json:"regressions,omitempty"`
	Failing     int            `json:"failing,omitempty"`
	// Suspect is the revision that loses the seat for the Regressions. It is set until the predecessor has been checked.
	Suspect string `json:"suspect,omitempty"`
	// Rechecks and Unstarted count the runs under the predecessor, in the baseline and for a suspect.
	Rechecks  int `json:"rechecks,omitempty"`
	Unstarted int `json:"unstarted,omitempty"`
	Excuses   int `json:"excuses,omitempty"`
}

// WithBaseline returns the comparison after a run under the predecessor. A check that does not pass gets another run, since one
// that is left out by chance would let its harm through.
func (c Comparison) WithBaseline(results checks.Results) Comparison {
	c = c.countRecheck(results)
	c.Passed = sets.List(sets.New(c.Passed...).Insert(results.Passed()...))
	if len(results) > 0 && len(results.Regressions(results.Names(), nil)) == 0 || c.Rechecks >= failingRuns {
		return Comparison{Passed: c.Passed, HasBaseline: true, Excuses: c.Excuses}
	}
	return c
}

func (c Comparison) countRecheck(results checks.Results) Comparison {
	if results.Get(checks.PodStart).State == checks.Unknown && c.Unstarted < maxUnstarted {
		c.Unstarted++
	} else {
		c.Rechecks++
	}
	return c
}

// WithRun returns the comparison after a run under the new kubelet.
func (c Comparison) WithRun(results checks.Results, expected []checks.Name) Comparison {
	c.Runs++
	c.Regressions = results.Regressions(c.Passed, expected)
	c.Failing++
	if len(c.Regressions.With(checks.Failing)) == 0 {
		c.Failing = 0
	}
	return c
}

// KeepsFailing reports whether a regression has lasted long enough to take the seat from the new kubelet.
func (c Comparison) KeepsFailing() bool { return c.Failing >= failingRuns }

// NeedsRun reports whether a trial cannot pass without another run. With no check that passed before, it needs none.
func (c Comparison) NeedsRun() bool {
	return len(c.Passed) > 0 && (c.Runs == 0 || len(c.Regressions) > 0)
}

// Verdict says whether a suspect is to blame.
type Verdict int

// The verdicts.
const (
	Undecided Verdict = iota
	// Blamed means that the change has failed.
	Blamed
	// Excused means that the cause may be another, so that the change gets a new trial.
	Excused
)

// WithRecheck returns the comparison and the verdict after a run under the predecessor, which has the seat back.
func (c Comparison) WithRecheck(results checks.Results) (Comparison, Verdict) {
	passesAgain := slices.ContainsFunc(c.Regressions, func(r checks.Result) bool { return slices.Contains(results.Passed(), r.Name) })
	// The failure may be a passing one, so the second trial keeps the baseline. The third takes a new one.
	secondTrial := Comparison{Passed: c.Passed, HasBaseline: true, Excuses: 1}
	c = c.countRecheck(results)
	switch {
	// Checks that only could not run may have met an outage of the cluster that has just ended.
	case c.Excuses == 0 && len(c.Regressions.With(checks.Failing)) == 0 && passesAgain:
		return secondTrial, Excused
	case passesAgain, c.Excuses >= maxExcuses:
		return Comparison{}, Blamed
	case c.Rechecks < failingRuns:
		return c, Undecided
	case c.Excuses == 0:
		return secondTrial, Excused
	}
	return Comparison{Excuses: c.Excuses + 1}, Excused
}

// NextProbationRun returns how long after its trial a kubelet's next run is due, if the last one ended that long after it.
// The runs thin out, since most harm shows early. A regression is checked again at once.
func (c Comparison) NextProbationRun(last, trialPeriod time.Duration) time.Duration {
	if c.Failing > 0 {
		return last
	}
	return max(2*trialPeriod, 2*last)
}
