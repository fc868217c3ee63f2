package selfupgrade

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestCheckRefusesACandidate(t *testing.T) {
	const sh = "#!/bin/sh\n"
	for _, c := range []struct{ content, want string }{
		{sh + `case $2 in self-check) echo node;; *) echo v1;; esac`, ""},
		{sh + "echo damaged state >&2; exit 1", "damaged state"},
		{sh + "exit 0", `its self-check failed: it prints ""`},
		{sh + `case $2 in self-check) echo node;; with-env) exit 3;; *) echo v1;; esac`, "its with-env failed"},
		{sh + `case $2 in self-check) echo node;; with-env) echo v1;; esac`, "its launch failed"},
		{sh + "head -c 1000000 /dev/zero | tr '\\0' a >&2; exit 1", "aaa"},
		{"<html>Not found</html>", "exec format error"},
		{"\x7fELF\x02\x02" + strings.Repeat("\x00", 13) + "\x16", "built for s390x"},
	} {
		x := buildChecker{script(t, c.content), script(t, sh+"echo v1"), t.TempDir(), time.Minute}
		err := x.checkCommands(t.Context(), "node")
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || len(err.Error()) > 2*maxOutput) {
			t.Errorf("%q gives %.300v, want %q", c.content, err, c.want)
		}
	}
}

func TestRunEndsACandidateThatHangs(t *testing.T) {
	_, err := buildChecker{timeout: 50 * time.Millisecond}.run(t.Context(), script(t, "#!/bin/sh\nexec sleep 600"))
	if err == nil || !strings.Contains(err.Error(), "did not end") {
		t.Errorf("got %v", err)
	}
}

func script(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bootlet")
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}
