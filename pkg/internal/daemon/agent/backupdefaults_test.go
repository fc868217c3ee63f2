package agent

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// newBackupScheduler saves files that hold what data points to.
func newBackupScheduler(t *testing.T, data *string) *backupScheduler {
	t.Helper()
	ca, _, err := certutil.GenerateSelfSignedCertKey("ca", nil, nil)
	testutil.NoError(t, err)
	k := &backupScheduler{
		nodeName: "cp", node: nodestate.Node{Root: t.TempDir()}, log: slog.New(slog.DiscardHandler), publish: func(*report.Backups) {},
		save: func(_ context.Context, _ nodestate.Node, path string, _ []string) (backup.Summary, error) {
			return backup.Summary{}, os.WriteFile(path, []byte(*data), 0o600)
		},
	}
	testutil.NoError(t, fsutil.WriteFile(k.node.Path(nodestate.CAFile), ca, 0o600))
	return k
}

func contentsOf(t *testing.T, dir string) (contents []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testutil.NoError(t, err)
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		testutil.NoError(t, err)
		contents = append(contents, string(data))
	}
	return contents
}

func TestBackupsAreMadeWithNoScheduleGiven(t *testing.T) {
	k, settings := newBackupScheduler(t, new("data")), config.Backups{Directory: t.TempDir()}
	for minute := range 130 {
		k.backUpIfDue(t.Context(), settings, time.Date(2030, 1, 1, 0, minute, 0, 0, time.UTC))
	}
	if got := contentsOf(t, settings.Directory); len(got) != 3 {
		t.Errorf("after two hours there are %d backups", len(got))
	}
}

func TestAGoodBackupOutlastsThoseOfAClusterThatHasLostItsData(t *testing.T) {
	for _, every := range []time.Duration{10 * time.Second, time.Hour, 6 * time.Hour} {
		data, now := "good", time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		k, settings := newBackupScheduler(t, &data), config.Backups{Keep: 2, Directory: t.TempDir()}
		settings.Every.Duration = every
		for i := range 40 {
			if i == 5 {
				data = "empty"
			}
			k.backUpIfDue(t.Context(), settings, now.Add(time.Duration(i)*every))
		}
		if got := contentsOf(t, settings.Directory); !slices.Contains(got, "good") {
			t.Errorf("every %s, only %q are left", every, got)
		}
	}
}

func TestOnlyAFinishedControlPlaneNodeMakesBackups(t *testing.T) {
	for name, c := range map[string]struct {
		record nodestate.SetupState
		makes  bool
	}{
		"the first node":       {nodestate.SetupState{Phase: nodestate.Finished}, true},
		"a joined one":         {nodestate.SetupState{Phase: nodestate.Finished, Joined: true, ControlPlane: true}, true},
		"one that is joining":  {nodestate.SetupState{Phase: nodestate.Started, Joined: true, ControlPlane: true}, false},
		"one that is starting": {nodestate.SetupState{Phase: nodestate.Pivoted}, false},
		"a worker":             {nodestate.SetupState{Phase: nodestate.Finished, Joined: true}, false},
		"an adopted node":      {nodestate.SetupState{}, false},
	} {
		if backupSettings(c.record).Disabled == c.makes {
			t.Errorf("%s: want %t", name, c.makes)
		}
	}
}
