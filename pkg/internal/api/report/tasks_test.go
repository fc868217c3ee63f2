package report

import (
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
)

func TestALeaderMustDoWhatItsPredecessorDid(t *testing.T) {
	type probe struct {
		holder string
		jobs   checks.State
	}
	did := probe{"old", checks.OK}
	for name, c := range map[string]struct {
		probes           []probe
		expected         []checks.Name
		working, stopped bool
	}{
		"it does the same":                {probes: []probe{did, {"new", checks.OK}}, working: true},
		"it leaves a task out":            {probes: []probe{did, {"new", checks.Failing}}},
		"and is not excused by a repeat":  {probes: []probe{did, {"new", checks.Failing}, {"new", checks.Failing}}},
		"nor by a restart":                {probes: []probe{did, {"new", checks.Failing}, {"newer", checks.Failing}}},
		"the predecessor is back":         {probes: []probe{did, {"new", checks.Failing}, {"back", checks.OK}}, working: true},
		"the predecessor left it out too": {probes: []probe{{"old", checks.Failing}, {"new", checks.Failing}}, working: true},
		"the user means it":               {probes: []probe{did, {"new", checks.Failing}}, expected: []checks.Name{checks.Jobs}, working: true},
		"a policy refuses the object":     {probes: []probe{did, {"new", checks.Unknown}}, working: true},
		"a refusal forgets nothing":       {probes: []probe{did, {"old", checks.Unknown}, {"new", checks.Failing}}},
		"the same process stops doing it": {probes: []probe{did, {"old", checks.Failing}}, working: true, stopped: true},
		"which is not its successor's fault": {
			probes: []probe{did, {"old", checks.Failing}, {"new", checks.Failing}}, working: true, stopped: true,
		},
		"and does it again": {probes: []probe{did, {"old", checks.Failing}, did}, working: true},
	} {
		var result LeaderResult
		for _, p := range c.probes {
			result = result.WithTasks(p.holder, checks.Results{checks.Garbage.From(nil), {Name: checks.Jobs, State: p.jobs}}, c.expected)
		}
		namesTask := slices.Equal(result.LastMissed.Names(), []checks.Name{checks.Jobs})
		if result.Working != c.working || (len(result.Stopped) > 0) != c.stopped || !c.working && !namesTask {
			t.Errorf("%s: got %+v", name, result)
		}
	}
}
