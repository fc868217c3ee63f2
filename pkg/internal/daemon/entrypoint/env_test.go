package entrypoint

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestWithEnv(t *testing.T) {
	const file = `[{"name":"PASSWORD","value":"s3cret$$"}]`
	for name, test := range map[string]struct {
		file string
		argv []string
		want string
	}{
		"sets and expands": {
			file, []string{"sh", "-c", `echo "$PASSWORD" "$0" "$1"`, "$(PASSWORD)", "$$(PASSWORD)"}, "s3cret$ s3cret$ $(PASSWORD)",
		},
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
