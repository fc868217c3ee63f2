package reset

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
)

func TestNoBackupIsScheduledIntoWhatAResetClears(t *testing.T) {
	if config.IsClearedPath(config.DefaultBackupDirectory) {
		t.Error("the default directory is cleared")
	}
	for _, dir := range (Plan{ownership: ownership{ownEtcd: true}}).allDirs() {
		if !config.IsClearedPath(dir + "/backups") {
			t.Errorf("config.ShortLived does not know that %s is cleared", dir)
		}
	}
}

func TestResetSaysThatBackupsKeepTheKeys(t *testing.T) {
	h := newNode(t)
	kept := config.DefaultBackupDirectory + "/cluster.backup"
	h.write(kept)
	if shown := h.resetLeaves(kept); !strings.Contains(shown, config.DefaultBackupDirectory+" stays: its backups hold the cluster's keys") {
		t.Errorf("the plan is:\n%s", shown)
	}
}
