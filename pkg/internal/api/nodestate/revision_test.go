package nodestate

import (
	"encoding/json"
	"testing"
)

func TestIDDependsOnContentNotFormatting(t *testing.T) {
	base := Revision{Version: "1.34.3", SHA256: "aa", Config: json.RawMessage(`{"a":"<b>"}`)}
	for name, test := range map[string]struct {
		change func(*Revision)
		same   bool
	}{
		"indented config": {func(r *Revision) { r.Config = json.RawMessage("{\n \"a\": \"<b>\"\n}") }, true},
		"empty args":      {func(r *Revision) { r.Args = []string{} }, true},
		"binary":          {func(r *Revision) { r.SHA256 = "bb" }, false},
		"flag":            {func(r *Revision) { r.Args = []string{"--v=2"} }, false},
		"config":          {func(r *Revision) { r.Config = json.RawMessage(`{"a":"c"}`) }, false},
	} {
		changed := base
		test.change(&changed)
		if same := changed.ID() == base.ID(); same != test.same {
			t.Errorf("%s: same ID is %t", name, same)
		}
	}
}

func TestProvenKubeletsKeepsTheLastTwo(t *testing.T) {
	var checkpoint ProvenKubelets
	for _, step := range [][2]string{{"a", "a"}, {"a", "a"}, {"b", "ba"}, {"b", "ba"}, {"a", "ab"}, {"c", "ca"}} {
		proven := Revision{SHA256: step[0]}
		checkpoint = checkpoint.WithLast(proven)
		var kept string
		for _, revision := range checkpoint.Revisions {
			kept += revision.SHA256
		}
		if kept != step[1] || !checkpoint.IsLast(proven.ID()) {
			t.Fatalf("after %s it keeps %s, want %s", step[0], kept, step[1])
		}
	}
}
