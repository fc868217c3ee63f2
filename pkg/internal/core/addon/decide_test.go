package addon

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func version(image, config, triedConfig string) Version {
	v := Version{Config: map[string]string{"Corefile": config}}
	v.Template.Spec.Containers = []corev1.Container{{Image: image}}
	if triedConfig != "" {
		v.Template.Annotations = map[string]string{ConfigAnnotation: triedConfig}
	}
	return v
}

func TestDecide(t *testing.T) {
	proven, changed := version("old", "old", ""), version("new", "old", "")
	old, works, starting := Pod{Name: "old", Works: true}, Pod{Current: true, Works: true}, Pod{Current: true}
	failed := Pod{Name: "new", Node: "a", Current: true, Failure: "it keeps ending"}
	for name, c := range map[string]struct {
		Observation
		noRecord bool
		want     Action
	}{
		"no change, even with a broken pod": {Observation: Observation{Version: proven, Pods: []Pod{failed}}, want: Nothing},
		"the first version works":           {Observation: Observation{Version: proven, Pods: []Pod{works}}, noRecord: true, want: Prove},
		"the first version fails":           {Observation: Observation{Version: proven, Pods: []Pod{failed}}, noRecord: true, want: Wait},
		"a new config":                      {Observation: Observation{Version: version("old", "new", ""), Pods: []Pod{works}}, want: TryConfig},
		"a config edited in its trial":      {Observation: Observation{Version: version("old", "new", "6"), Pods: []Pod{works}}, want: TryConfig},
		"a config that has rolled out":      {Observation: Observation{Version: version("old", "new", "7"), Pods: []Pod{works}}, want: Prove},
		"no pods":                           {Observation: Observation{Version: changed, RolledOut: true}, want: Wait},
		"a pod starts":                      {Observation: Observation{Version: changed, Pods: []Pod{old, starting}}, want: Wait},
		"an old pod is left":                {Observation: Observation{Version: changed, Pods: []Pod{old, works}}, want: Wait},
		"a new pod fails":                   {Observation: Observation{Version: changed, Pods: []Pod{old, works, failed}}, want: Undo},
		"an old pod fails": {
			Observation: Observation{Version: changed, Pods: []Pod{{Failure: "it keeps ending"}, starting}}, want: Wait,
		},
		"a node that is away holds the DaemonSet up": {
			Observation: Observation{Version: changed, Pods: []Pod{works, old}, RollsByNode: true, Away: true, UnchangedFor: time.Minute},
			want:        ReplacePod,
		},
		"a pod is yet to be created": {
			Observation: Observation{Version: changed, Pods: []Pod{old}, RollsByNode: true, Away: true, Lacking: true, UnchangedFor: time.Minute},
			want:        Wait,
		},
		"the API refuses the new pod":    {Observation: Observation{Version: changed, Lacking: true, LackingFor: time.Minute}, want: Undo},
		"the user replaces pods by hand": {Observation: Observation{Version: changed, Pods: []Pod{old}, UnchangedFor: time.Hour}, want: Wait},
	} {
		record := Record{Proven: &proven}
		if c.noRecord {
			record = Record{}
		}
		c.Observed, c.ConfigVersion = true, "7"
		if got := Decide(record, c.Observation, time.Now()); got.Action != c.want {
			t.Errorf("%s: got action %d, want %d", name, got.Action, c.want)
		}
	}
}

func TestOnlyWhatWorksIsProvenAndAnUndoKeepsTheEdit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	proven, seen := version("old", "old", ""), map[Action]int{}
	for range 5000 {
		o := Observation{
			Version: version(pick("old", "new"), pick("old", "new"), pick("", "6", "7")), ConfigVersion: "7",
			Observed: random.IntN(4) > 0, RolledOut: random.IntN(4) == 0, RollsByNode: true, UnchangedFor: time.Minute,
			Away: random.IntN(2) == 0, Lacking: random.IntN(4) == 0,
		}
		for range random.IntN(4) {
			state := pick("works", "works", "starts", "fails")
			o.Pods = append(o.Pods, Pod{Current: random.IntN(2) == 0, Works: state == "works", Failure: map[string]string{"fails": "no"}[state]})
		}
		d := Decide(Record{Proven: &proven}, o, time.Now())
		seen[d.Action]++
		someDoNotWork := o.Lacking || slices.ContainsFunc(o.Pods, func(p Pod) bool { return !p.Works })
		untriedConfig := o.Config["Corefile"] == "new" && o.Template.Annotations[ConfigAnnotation] != "7"
		switch {
		case d.Action == Prove && (someDoNotWork || untriedConfig || !o.Observed || len(o.Pods) == 0):
			t.Fatalf("proven: %+v", o)
		case d.Action == ReplacePod && someDoNotWork:
			t.Fatalf("a second pod is taken down: %+v", o)
		case d.Action == Undo && (!d.Record.Proven.equals(proven) || !d.Record.Undone.equals(o.Version)):
			t.Fatalf("%+v is recorded for %+v", d.Record, o)
		}
	}
	if len(seen) != 6 {
		t.Errorf("the actions were %v", seen)
	}
}

func TestAnInterruptedUndoIsFinishedAndKeepsTheEdit(t *testing.T) {
	proven := version("old", "old", "")
	record := Record{Proven: &proven, Undone: &Undone{Version: version("old", "bad", "7")}}
	halfUndone := Observation{Version: version("old", "old", "7"), Observed: true, Pods: []Pod{{Current: true, Works: true}}}
	if got := Decide(record, halfUndone, time.Now()); got.Action != Undo || got.Record != record {
		t.Errorf("got %+v", got)
	}
}

func TestAnUndoRestartsOnlyOldPodsThatHaveReadTheFailedConfig(t *testing.T) {
	proven, edited := version("old", "old", ""), time.Unix(1e9, 0)
	pods := []Pod{
		{Name: "untouched", StartedAt: edited}, {Name: "rebooted", StartedAt: edited.Add(time.Second)},
		{Name: "new", Current: true, Failure: "no", StartedAt: edited.Add(time.Second)},
	}
	for config, want := range map[string][]string{"bad": {"rebooted"}, "old": nil} {
		o := Observation{Version: version("new", config, "7"), ConfigVersion: "7", ConfigEditedAt: edited, Observed: true, Pods: pods}
		if got := Decide(Record{Proven: &proven}, o, time.Now()).Record.Undone.PodsToRestart(pods); !slices.Equal(got, want) {
			t.Errorf("with the %s config: got %q", config, got)
		}
	}
}

func TestARemovedAnnotationExcusesNoLaterChange(t *testing.T) {
	proven, changed := version("old", "old", "7"), version("new", "old", "7")
	proven.Template.Annotations[ConfigExpectedAnnotation], changed.Template.Annotations[ConfigExpectedAnnotation] = "coredns", "coredns"
	for want, o := range map[Action]Observation{
		Nothing: {Version: proven}, TryConfig: {Version: changed}, Wait: {Version: changed, ConfigExpected: "coredns"},
	} {
		if got := Decide(Record{Proven: &proven}, o, time.Now()); got.Action != want {
			t.Errorf("got action %d, want %d", got.Action, want)
		}
	}
}

func TestARecordThatCannotBeReadIsEmpty(t *testing.T) {
	configMap := &corev1.ConfigMap{Data: map[string]string{"good": `{"proven":{"config":{"a":"b"}}}`, "bad": `{"proven":{"config":1}}`}}
	if got := ParseRecord(configMap, "good"); got.Proven == nil || got.Proven.Config["a"] != "b" {
		t.Errorf("got %+v", got)
	}
	for _, name := range []string{"bad", "absent"} {
		if got := ParseRecord(configMap, name); got != (Record{}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
