package reset

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/config"
)

func TestNoBackupIsScheduledIntoWhatAResetClears(t *testing.T) {
	if config.ShortLived(config.DefaultBackupDirectory) {
		t.Error("the default directory is cleared")
	}
	for _, dir := range (Plan{ownEtcd: true}).allDirs() {
		if !config.ShortLived(dir + "/backups") {
			t.Errorf("config.ShortLived does not know that %s is cleared", dir)
		}
	}
}
