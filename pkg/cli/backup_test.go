package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
)

func TestBackupVerify(t *testing.T) {
	const golden = "../internal/feature/backup/testdata/format1.tar"
	_, asJSON, _ := runLine(t, "backup", "verify", golden, "-o", "json")
	status, text, _ := runLine(t, "backup", "verify", golden)
	var summary backup.Summary
	if json.Unmarshal([]byte(asJSON), &summary) != nil || status != exitDone || summary.Node != "cp-1" ||
		!strings.Contains(text, summary.Digest) || strings.Contains(text+asJSON, "not a key") {
		t.Errorf("status %d\n%s%s", status, text, asJSON)
	}
	status, out, errOut := runLine(t, "backup", "verify", "backup.go")
	if status != exitFailed || out != "" || !strings.Contains(errOut, "backup.go is not a backup") {
		t.Errorf("status %d, output %q, errors %q", status, out, errOut)
	}
}

func TestBackupSaveRefusesWrongUsage(t *testing.T) {
	for _, args := range [][]string{{}, {"-"}, {t.TempDir(), "--recipient", "age1mistyped"}, {t.TempDir(), "--recipient", ""}} {
		if status, _, errOut := runLine(t, append([]string{"backup", "save"}, args...)...); status != exitUsage {
			t.Errorf("%q: status %d, errors %q", args, status, errOut)
		}
	}
}
