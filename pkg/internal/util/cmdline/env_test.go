package cmdline

import (
	"maps"
	"testing"
)

func TestExpandFollowsTheKubelet(t *testing.T) {
	values := map[string]string{"A": "1", "REF": "$(A)", "EMPTY": ""}
	for text, want := range map[string]string{
		"": "", "x$(A)y$(A)": "x1y1", "$(EMPTY)": "", "$(REF)": "$(A)", "$(UNKNOWN)": "$(UNKNOWN)", "$()": "$()",
		"$$(A)": "$(A)", "$$$(A)": "$1", "$$$$": "$$", "$": "$", "$A ${A}": "$A ${A}", "$(A": "$(A", "$(A$$": "$(A$", "$(x$(A))": "$(x$(A))",
	} {
		if got := Expand(text, values); got != want {
			t.Errorf("Expand(%q) = %q, want %q", text, got, want)
		}
		if got := Expand(Escape(text), values); got != text {
			t.Errorf("escaped, %q comes back as %q", text, got)
		}
	}
}

func TestVariablesResolveInOrder(t *testing.T) {
	env := Env{
		{Name: "EARLY", Value: "$(IP)"}, {Name: "IP", Inherited: true}, {Name: "URL", Value: "//$(IP)"}, {Name: "URL", Value: "$(URL)/x"},
	}
	got := env.Resolve(func(name string) string { return "<" + name + ">" })
	if want := map[string]string{"EARLY": "$(IP)", "IP": "<IP>", "URL": "//<IP>/x"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
