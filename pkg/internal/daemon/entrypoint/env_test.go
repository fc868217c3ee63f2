package entrypoint

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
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

func TestResolveGoesInOrder(t *testing.T) {
	env := Env{{Name: "EARLY", Value: "$(IP)"}, {Name: "IP", Inherited: true}, {Name: "URL", Value: "//$(IP)"}, {Name: "URL", Value: "$(URL)/x"}}
	got := env.Resolve(func(name string) string { return "<" + name + ">" })
	if want := map[string]string{"EARLY": "$(IP)", "IP": "<IP>", "URL": "//<IP>/x"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWithEnv(t *testing.T) {
	const file = `[{"name":"PASSWORD","value":"s3cret$$"}]`
	for name, test := range map[string]struct {
		file string
		argv []string
		want string
	}{
		"sets and expands":  {file, []string{"sh", "-c", `echo "$PASSWORD" "$0" "$1"`, "$(PASSWORD)", "$$(PASSWORD)"}, "s3cret$ s3cret$ $(PASSWORD)"},
		"no command":        {file, nil, "there is no command to run"},
		"a missing program": {file, []string{"$(PASSWORD)"}, "$(PASSWORD) is not an executable file in this container"},
		"a damaged file":    {"s3cret", []string{"true"}, "env.json is not an environment file"},
	} {
		t.Run(name, func(t *testing.T) {
			self, err := os.Executable()
			testutil.NoError(t, err)
			cmd := exec.CommandContext(t.Context(), self, test.argv...)
			cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), roleEnv+"=with-env")
			testutil.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "env.json"), []byte(test.file), 0o600))
			if out, err := cmd.Output(); strings.TrimSpace(string(out)) != test.want {
				t.Errorf("got %q, %v; want %q", out, err, test.want)
			}
		})
	}
}
