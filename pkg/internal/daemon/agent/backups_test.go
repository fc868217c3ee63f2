package agent

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
)

func TestBackupsFollowTheirScheduleThroughAnOutage(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	now := start
	var outage error
	var tries []time.Duration
	var reports []*report.Backups
	k := newBackupScheduler(t, new(""))
	k.publish = func(state *report.Backups) { reports = append(reports, state) }
	k.save = func(_ context.Context, _ nodestate.Node, path string, _ []string) (backup.Summary, error) {
		tries = append(tries, now.Sub(start)/time.Second)
		if outage != nil {
			return backup.Summary{}, outage
		}
		return backup.Summary{}, os.WriteFile(path, nil, 0o600)
	}
	schedule := config.Backups{Disabled: true, Keep: 2, KeepOnlyNewest: true, Directory: t.TempDir()}
	until := func(second time.Duration, wantFiles int, wantTries ...time.Duration) {
		t.Helper()
		for tries, reports = nil, nil; now.Sub(start) < second*time.Second; now = now.Add(backupsRecheck) {
			k.backUpIfDue(t.Context(), schedule, now)
		}
		if files, _ := regularFiles(schedule.Directory); len(files) != wantFiles || !slices.Equal(tries, wantTries) {
			t.Fatalf("until %d: tried at %d, which left %q", second, tries, files)
		}
	}

	until(100, 0)
	if reports != nil {
		t.Errorf("disabled, it reported %v", reports)
	}
	schedule.Disabled, schedule.Every.Duration = false, 200*time.Second
	until(310, 2, 100, 300)
	until(500, 2)
	if reports != nil {
		t.Errorf("idle, it reported %v", reports)
	}
	outage = errors.New("etcd is down\nstart it")
	until(1100, 2, 500, 510, 530, 570, 650, 810, 1010)
	if len(reports) != 1 || reports[0].Problem != "etcd is down; start it" || reports[0].OverdueAfter.Sub(start) != 600*time.Second {
		t.Errorf("in the outage it reported %+v", k.published)
	}
	outage = nil
	until(1300, 2, 1210)
	if k.published.Problem != "" || k.published.Last.Sub(start) != 1210*time.Second {
		t.Errorf("after the outage it reported %+v", k.published)
	}
	k.current = scheduleState{} // as after a restart
	until(1420, 2, 1410)
	schedule.Disabled = true
	until(2000, 2)
	if len(reports) != 1 || reports[0] != nil {
		t.Errorf("switched off, it reported %v", reports)
	}
}
