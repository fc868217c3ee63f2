package operation

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func noon() time.Time { return time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC) }

// stepsIn reads each step's state from its first letter.
func stepsIn(letters string) (s Status) {
	states := map[rune]State{'P': StatePending, 'R': StateRunning, 'D': StateDone, 'F': StateFailed, 'S': StateSkipped}
	for _, letter := range letters {
		s.Steps = append(s.Steps, Step{Name: "work", State: states[letter]})
	}
	return s
}

func lettersOf(s Status) (letters string) {
	for _, step := range s.Steps {
		letters += string(step.State[0])
	}
	return letters
}

func TestAdvance(t *testing.T) {
	paused := new(true)
	for _, c := range []struct {
		from     string
		controls Controls
		to       string
		phase    Phase
		message  string
	}{
		{"", Controls{}, "", Succeeded, "done"},
		{"PP", Controls{}, "RP", Running, "work"},
		{"DP", Controls{Paused: new(false), StopAfter: new(-1)}, "DR", Running, "work"},
		{"DD", Controls{Paused: paused, Abort: true}, "DD", Succeeded, "done"},
		{"RP", Controls{Paused: paused}, "RP", Running, "work"},
		{"DP", Controls{Paused: paused}, "DP", Paused, "before step 2, work"},
		{"PP", Controls{StopAfter: new(0)}, "PP", Paused, "before step 1"},
		{"PP", Controls{StopAfter: new(1)}, "RP", Running, "work"},
		{"DP", Controls{StopAfter: new(1)}, "DP", Paused, "before step 2"},
		{"FP", Controls{Paused: paused}, "FP", Failed, "step 1, work"},
		{"FP", Controls{Retry: 1}, "RP", Running, "work"},
		{"FP", Controls{Retry: 1, Paused: paused}, "PP", Paused, "before step 1"},
		{"FP", Controls{Skip: []int{2}}, "FP", Failed, "step 1"},
		{"FPP", Controls{Skip: []int{2, 1}}, "SSR", Running, "work"},
		{"DF", Controls{Skip: []int{1, 2, 9}}, "DS", Succeeded, "done; skipped steps: 2"},
		{"RP", Controls{Abort: true}, "FP", Aborted, "aborted at step 1"},
		{"DF", Controls{Abort: true, Skip: []int{2}}, "DF", Aborted, "aborted at step 2"},
	} {
		got := Advance(c.controls, stepsIn(c.from), noon())
		if lettersOf(got) != c.to || got.Phase != c.phase || !strings.HasPrefix(got.Message, c.message) {
			t.Errorf("%s with %s: got %s, %s: %s", c.from, testutil.Must(json.Marshal(c.controls)), lettersOf(got), got.Phase, got.Message)
		}
	}
}

func TestARetryWhileAStepRunsIsNotKeptForItsFailure(t *testing.T) {
	s := Advance(Controls{Retry: 1}, stepsIn("R"), noon())
	s.Steps[0].State = StateFailed
	if s = Advance(Controls{Retry: 1}, s, noon()); s.Phase != Failed {
		t.Errorf("it is %s", s.Phase)
	}
}

func TestASuccessNamesEachNodeThatWasLeftOutOnce(t *testing.T) {
	s := stepsIn("DD")
	s.Steps[0].Nodes = []NodeProgress{{Name: "a", State: StateDone}, {Name: "b", State: StateSkipped}}
	s.Steps[1].Nodes = s.Steps[0].Nodes
	if got := Advance(Controls{}, s, noon()).Message; got != "done; away, and left out: b" {
		t.Error(got)
	}
}

func steer(random *rand.Rand, c *Controls, steps int) {
	switch random.IntN(12) {
	case 0, 1:
		c.Paused = new(random.IntN(3) == 0)
	case 2:
		c.StopAfter = new(random.IntN(steps+2) - 1)
	case 3, 4:
		c.Retry = max(0, c.Retry+random.IntN(3)-1)
	case 5:
		c.Skip = append(c.Skip, 1+random.IntN(steps))
	case 6:
		c.Abort = random.IntN(6) == 0
	}
}

// brokenRule names what a move from before to after must not have done.
func brokenRule(c Controls, before, after Status) string {
	letters, limit := lettersOf(after), ptr.Deref(c.StopAfter, -1)
	rest := strings.TrimLeft(letters, "DS")
	switch {
	case before.Phase.Ended() && !reflect.DeepEqual(before, after):
		return "it has changed after its end"
	case rest != "" && strings.Trim(rest[1:], "P") != "":
		return "a step has begun before the last was over"
	case (after.Phase == Running) != strings.Contains(letters, "R"), (after.Phase == Succeeded) != (rest == ""):
		return "the phase is not that of the steps"
	case meta.IsStatusConditionTrue(after.Conditions, conditionComplete) != (after.Phase == Succeeded),
		meta.IsStatusConditionTrue(after.Conditions, conditionProgressing) != (after.Phase == Running),
		meta.IsStatusConditionTrue(after.Conditions, conditionFailed) != (after.Phase == Failed || after.Phase == Aborted):
		return "the conditions are not those of the phase"
	}
	for i, now := range after.Steps {
		was := before.Steps[i]
		switch retried := now.Attempt != was.Attempt; {
		case now.State == StateRunning && was.State != StateRunning && (ptr.Deref(c.Paused, false) || c.Abort || limit >= 0 && i+1 > limit):
			return "a step has begun against the controls"
		case retried && (was.State != StateFailed || c.Retry <= before.Retry):
			return "a retry follows no failure, or was not asked for"
		case was.State == StateFailed && !retried && now.State != StateFailed && now.State != StateSkipped:
			return "a failed step runs again as the same attempt"
		case now.State == StateSkipped && !slices.Contains(c.Skip, i+1), now.State == StateDone && was.State != StateDone:
			return "a step is over unasked"
		case (was.State == StateDone || was.State == StateSkipped) && now.State != was.State:
			return "a step that was over has changed"
		}
	}
	return ""
}

func TestNoSteeringBreaksTheOrderOfSteps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	phases := map[Phase]bool{}
	for range 300 {
		s, now := stepsIn(strings.Repeat("P", 1+random.IntN(6))), noon()
		var controls Controls
		for range 25 {
			steer(random, &controls, len(s.Steps))
			if s.Phase == Running {
				s.Steps[s.Current()].State = []State{StateRunning, StateDone, StateFailed}[random.IntN(3)]
			}
			from := lettersOf(s)
			next := Advance(controls, s, now)
			broken := brokenRule(controls, s, next)
			if now = now.Add(time.Second); lettersOf(s) != from {
				broken = "its argument has changed"
			} else if !reflect.DeepEqual(next, Advance(controls, next, now)) {
				// Each new status wakes the controller again.
				broken = "it does not come to rest"
			}
			if broken != "" {
				t.Fatalf("%s to %s (%s) with %s: %s", from, lettersOf(next), next.Phase, testutil.Must(json.Marshal(controls)), broken)
			}
			s, phases[next.Phase] = next, true
		}
	}
	if len(phases) != 5 {
		t.Errorf("reached only %v", phases)
	}
}

func TestTurn(t *testing.T) {
	op := func(name string, age time.Duration, phase Phase, steps string) *Operation {
		o := &Operation{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(noon().Add(-age * time.Second))}, Status: stepsIn(steps)}
		o.Status.Phase, o.Spec.DryRun = phase, name == "dry"
		return o
	}
	over := []*Operation{op("dry", 9, "", ""), op("1", 9, Succeeded, "D"), op("2", 9, Aborted, "F"), op("3", 9, Refused, ""), op("4", 9, Planned, "P")}
	if turn := Turn(over); turn != nil {
		t.Errorf("it is the turn of %s", turn.Name)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for want, waiting := range map[string][]*Operation{
		"older":   {op("older", 2, Queued, ""), op("newer", 1, "", "")},
		"a":       {op("a", 1, "", ""), op("b", 1, "", "")},
		"running": {op("running", 1, Running, "R"), op("older", 2, "", "")},
		"paused":  {op("paused", 1, Paused, "P"), op("older", 2, Queued, "")},
		"failed":  {op("failed", 1, Failed, "F"), op("older", 2, Queued, "")},
	} {
		all := slices.Concat(waiting, over)
		for range 20 {
			random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			if got := Turn(all).Name; got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
}

func TestBriefBoundsANodesWordsAndStripsEscapes(t *testing.T) {
	if got := Brief("a\x1b[2J\r\nb\u202e"); got != "a [2J \nb " {
		t.Errorf("%q", got)
	}
	if got := Brief(strings.Repeat("é", 2*maxMessage)); got != strings.Repeat("é", maxMessage) {
		t.Errorf("%d bytes are left", len(got))
	}
}
