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

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func noon() time.Time { return time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC) }

// stepsIn reads each step's state from its first letter.
func stepsIn(letters string) (s v1alpha1.Status) {
	states := map[rune]v1alpha1.State{
		'P': v1alpha1.StatePending, 'R': v1alpha1.StateRunning, 'D': v1alpha1.StateDone,
		'F': v1alpha1.StateFailed, 'S': v1alpha1.StateSkipped,
	}
	for _, letter := range letters {
		s.Steps = append(s.Steps, v1alpha1.Step{Name: "work", State: states[letter]})
	}
	return s
}

func lettersOf(s v1alpha1.Status) (letters string) {
	for _, step := range s.Steps {
		letters += string(step.State[0])
	}
	return letters
}

func TestAdvance(t *testing.T) {
	paused := new(true)
	for _, c := range []struct {
		from     string
		controls v1alpha1.Controls
		to       string
		phase    v1alpha1.Phase
		message  string
	}{
		{"", v1alpha1.Controls{}, "", v1alpha1.Succeeded, "done"},
		{"PP", v1alpha1.Controls{}, "RP", v1alpha1.Running, "work"},
		{"DP", v1alpha1.Controls{Paused: new(false), StopAfter: new(-1)}, "DR", v1alpha1.Running, "work"},
		{"DD", v1alpha1.Controls{Paused: paused, Abort: true}, "DD", v1alpha1.Succeeded, "done"},
		{"RP", v1alpha1.Controls{Paused: paused}, "RP", v1alpha1.Running, "work"},
		{"DP", v1alpha1.Controls{Paused: paused}, "DP", v1alpha1.Paused, "before step 2, work"},
		{"PP", v1alpha1.Controls{StopAfter: new(0)}, "PP", v1alpha1.Paused, "before step 1"},
		{"PP", v1alpha1.Controls{StopAfter: new(1)}, "RP", v1alpha1.Running, "work"},
		{"DP", v1alpha1.Controls{StopAfter: new(1)}, "DP", v1alpha1.Paused, "before step 2"},
		{"FP", v1alpha1.Controls{Paused: paused}, "FP", v1alpha1.Failed, "step 1, work"},
		{"FP", v1alpha1.Controls{Retry: 1}, "RP", v1alpha1.Running, "work"},
		{"FP", v1alpha1.Controls{Retry: 1, Paused: paused}, "PP", v1alpha1.Paused, "before step 1"},
		{"FP", v1alpha1.Controls{Skip: []int{2}}, "FP", v1alpha1.Failed, "step 1"},
		{"FPP", v1alpha1.Controls{Skip: []int{2, 1}}, "SSR", v1alpha1.Running, "work"},
		{"DF", v1alpha1.Controls{Skip: []int{1, 2, 9}}, "DS", v1alpha1.Succeeded, "done; skipped steps: 2"},
		{"RP", v1alpha1.Controls{Abort: true}, "FP", v1alpha1.Aborted, "aborted at step 1"},
		{"DF", v1alpha1.Controls{Abort: true, Skip: []int{2}}, "DF", v1alpha1.Aborted, "aborted at step 2"},
	} {
		got := Advance(c.controls, stepsIn(c.from), noon())
		if lettersOf(got) != c.to || got.Phase != c.phase || !strings.HasPrefix(got.Message, c.message) {
			t.Errorf("%s with %s: got %s, %s: %s", c.from, testutil.Must(json.Marshal(c.controls)), lettersOf(got), got.Phase, got.Message)
		}
	}
}

func TestARetryWhileAStepRunsIsNotKeptForItsFailure(t *testing.T) {
	s := Advance(v1alpha1.Controls{Retry: 1}, stepsIn("R"), noon())
	s.Steps[0].State = v1alpha1.StateFailed
	if s = Advance(v1alpha1.Controls{Retry: 1}, s, noon()); s.Phase != v1alpha1.Failed {
		t.Errorf("it is %s", s.Phase)
	}
}

func TestASuccessNamesEachNodeThatWasLeftOutOnce(t *testing.T) {
	s := stepsIn("DD")
	s.Steps[0].Nodes = []v1alpha1.NodeProgress{{Name: "a", State: v1alpha1.StateDone}, {Name: "b", State: v1alpha1.StateSkipped}}
	s.Steps[1].Nodes = s.Steps[0].Nodes
	if got := Advance(v1alpha1.Controls{}, s, noon()).Message; got != "done; away, and left out: b" {
		t.Error(got)
	}
}

func steer(random *rand.Rand, c *v1alpha1.Controls, steps int) {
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
func brokenRule(c v1alpha1.Controls, before, after v1alpha1.Status) string {
	letters, limit := lettersOf(after), ptr.Deref(c.StopAfter, -1)
	rest := strings.TrimLeft(letters, "DS")
	switch {
	case before.Phase.Ended() && !reflect.DeepEqual(before, after):
		return "it has changed after its end"
	case rest != "" && strings.Trim(rest[1:], "P") != "":
		return "a step has begun before the last was over"
	case (after.Phase == v1alpha1.Running) != strings.Contains(letters, "R"), (after.Phase == v1alpha1.Succeeded) != (rest == ""):
		return "the phase is not that of the steps"
	case meta.IsStatusConditionTrue(after.Conditions, v1alpha1.ConditionComplete) != (after.Phase == v1alpha1.Succeeded),
		meta.IsStatusConditionTrue(after.Conditions, v1alpha1.ConditionProgressing) != (after.Phase == v1alpha1.Running),
		meta.IsStatusConditionTrue(after.Conditions, v1alpha1.ConditionFailed) !=
			(after.Phase == v1alpha1.Failed || after.Phase == v1alpha1.Aborted):
		return "the conditions are not those of the phase"
	}
	for i, now := range after.Steps {
		was := before.Steps[i]
		switch retried := now.Attempt != was.Attempt; {
		case now.State == v1alpha1.StateRunning && was.State != v1alpha1.StateRunning &&
			(ptr.Deref(c.Paused, false) || c.Abort || limit >= 0 && i+1 > limit):
			return "a step has begun against the controls"
		case retried && (was.State != v1alpha1.StateFailed || c.Retry <= before.Retry):
			return "a retry follows no failure, or was not asked for"
		case was.State == v1alpha1.StateFailed && !retried && now.State != v1alpha1.StateFailed && now.State != v1alpha1.StateSkipped:
			return "a failed step runs again as the same attempt"
		case now.State == v1alpha1.StateSkipped && !slices.Contains(c.Skip, i+1),
			now.State == v1alpha1.StateDone && was.State != v1alpha1.StateDone:
			return "a step ended without being asked to"
		case (was.State == v1alpha1.StateDone || was.State == v1alpha1.StateSkipped) && now.State != was.State:
			return "a step that was over has changed"
		}
	}
	return ""
}

func TestNoSteeringBreaksTheOrderOfSteps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	phases := map[v1alpha1.Phase]bool{}
	for range 300 {
		s, now := stepsIn(strings.Repeat("P", 1+random.IntN(6))), noon()
		var controls v1alpha1.Controls
		for range 25 {
			steer(random, &controls, len(s.Steps))
			if s.Phase == v1alpha1.Running {
				s.Steps[s.CurrentStep()].State = []v1alpha1.State{v1alpha1.StateRunning, v1alpha1.StateDone, v1alpha1.StateFailed}[random.IntN(3)]
			}
			from := lettersOf(s)
			next := Advance(controls, s, now)
			broken := brokenRule(controls, s, next)
			now = now.Add(time.Second)
			if lettersOf(s) != from {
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
	op := func(name string, age time.Duration, phase v1alpha1.Phase, steps string) *v1alpha1.Operation {
		created := metav1.NewTime(noon().Add(-age * time.Second))
		o := &v1alpha1.Operation{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: created}, Status: stepsIn(steps)}
		o.Status.Phase, o.Spec.DryRun = phase, name == "dry"
		return o
	}
	over := []*v1alpha1.Operation{
		op("dry", 9, "", ""), op("1", 9, v1alpha1.Succeeded, "D"), op("2", 9, v1alpha1.Aborted, "F"),
		op("3", 9, v1alpha1.Refused, ""), op("4", 9, v1alpha1.Planned, "P"),
	}
	if turn := Active(over); turn != nil {
		t.Errorf("it is the turn of %s", turn.Name)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for want, waiting := range map[string][]*v1alpha1.Operation{
		"older":   {op("older", 2, v1alpha1.Queued, ""), op("newer", 1, "", "")},
		"a":       {op("a", 1, "", ""), op("b", 1, "", "")},
		"running": {op("running", 1, v1alpha1.Running, "R"), op("older", 2, "", "")},
		"paused":  {op("paused", 1, v1alpha1.Paused, "P"), op("older", 2, v1alpha1.Queued, "")},
		"failed":  {op("failed", 1, v1alpha1.Failed, "F"), op("older", 2, v1alpha1.Queued, "")},
	} {
		all := slices.Concat(waiting, over)
		for range 20 {
			random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			if got := Active(all).Name; got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
}

func TestBriefBoundsANodesWordsAndStripsEscapes(t *testing.T) {
	if got := v1alpha1.SafeMessage("a\x1b[2J\r\nb\u202e"); got != "a [2J \nb " {
		t.Errorf("%q", got)
	}
	if got := v1alpha1.SafeMessage(strings.Repeat("é", 2*v1alpha1.MaxMessage)); got != strings.Repeat("é", v1alpha1.MaxMessage) {
		t.Errorf("%d bytes are left", len(got))
	}
}
