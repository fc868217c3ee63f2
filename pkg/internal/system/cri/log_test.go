package cri

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLastLines(t *testing.T) {
	const entry = "2026-01-02T03:04:05.6Z stderr F "
	for name, c := range map[string]struct {
		log, message string
		want         []string
	}{
		"the last ones": {log: entry + "one\n" + entry + "two\n" + entry + "unknown flag: --x\n",
			want: []string{"two", "unknown flag: --x"}},
		"no blank ones":        {log: entry + "one\n" + entry + "\n" + entry + " \t\n", want: []string{"one"}},
		"a write cut short":    {log: entry + "one\n2026-01-02T03", want: []string{"one"}},
		"no half of a line":    {log: entry + strings.Repeat("long ", logTail) + "\n" + entry + "end\n", want: []string{"end"}},
		"the log comes first":  {log: entry + "one\n", message: "exited", want: []string{"one"}},
		"it never ran":         {message: "exec format error", want: []string{"exec format error"}},
		"nothing is known yet": {},
	} {
		details := Details{LogPath: filepath.Join(t.TempDir(), "0.log"), Message: c.message}
		if c.log != "" {
			if err := os.WriteFile(details.LogPath, []byte(c.log), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := details.LastLines(2); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %.80q, want %q", name, got, c.want)
		}
	}
}
