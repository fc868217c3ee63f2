package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	backupsRecheck     = 10 * time.Second
	longestBackupRetry = 10 * time.Minute
)

// keepBackups follows the schedule in the node's record, which may change at any time.
func (a *agent) keepBackups(ctx context.Context) {
	keeper := backupKeeper{
		node: a.node, nodeName: a.settings.Name, log: a.log, save: backup.SaveScheduled,
		publish: func(state *report.Backups) { a.update(func(n *report.Node) { n.Backups = state }) },
	}
	settings := config.Backups{Disabled: true}
	wait.NewTrigger().Loop(ctx, func(ctx context.Context) time.Duration {
		// While the record cannot be read, the last schedule stands.
		if setup, err := a.node.Setup(); err == nil {
			settings = backupSettings(setup)
		}
		keeper.step(ctx, settings, time.Now())
		return backupsRecheck
	})
}

// backupSettings are disabled on a worker, on an adopted node, which has no record, and until a host's set-up is finished.
func backupSettings(setup nodestate.SetupState) config.Backups {
	if !setup.IsFinishedControlPlane() {
		return config.Backups{Disabled: true}
	}
	return setup.Cluster.Backups
}

type backupKeeper struct {
	node     nodestate.Node
	nodeName string
	log      *slog.Logger
	save     func(ctx context.Context, node nodestate.Node, path string, recipients []string) (backup.Summary, error)
	publish  func(*report.Backups)

	published *report.Backups
	run       backupRun
}

// backupRun is what is remembered until the schedule changes.
type backupRun struct {
	// settings are as the user gave them, and schedule has the defaults too.
	settings, schedule config.Backups
	began              time.Time
	last               time.Time
	// failure is that of the last try, which is followed by the next at retryAt.
	failure error
	retry   time.Duration
	retryAt time.Time
}

func (k *backupKeeper) step(ctx context.Context, settings config.Backups, now time.Time) {
	if !reflect.DeepEqual(settings, k.run.settings) || k.run.began.IsZero() {
		k.run = backupRun{settings: settings, schedule: settings.Schedule(), began: now.UTC().Truncate(time.Second)}
	}
	if settings.Disabled {
		k.show(nil)
		return
	}
	series, files, err := k.look()
	if err == nil {
		k.run.last = series.Last(files, now)
		if backup.Due(k.run.last, now, k.run.schedule.Every.Duration) && !now.Before(k.run.retryAt) {
			// A backup that hangs must still become overdue.
			k.show(k.run.state(nil))
			k.try(ctx, series, now)
		}
	}
	if ctx.Err() == nil {
		k.show(k.run.state(err))
	}
}

func (k *backupKeeper) look() (backup.Series, []string, error) {
	ca, err := os.ReadFile(k.node.Path(nodestate.CAFile))
	if err != nil {
		return backup.Series{}, nil, err
	}
	series, err := backup.NewSeries(k.nodeName, ca)
	if err != nil {
		return backup.Series{}, nil, fmt.Errorf("%s: %w", nodestate.CAFile, err)
	}
	files, err := regularFiles(k.run.schedule.Directory)
	return series, files, err
}

func (k *backupKeeper) try(ctx context.Context, series backup.Series, now time.Time) {
	run, schedule := &k.run, k.run.schedule
	name := series.Name(now, len(schedule.Recipients) > 0)
	path := filepath.Join(schedule.Directory, name)
	summary, err := k.save(ctx, k.node, path, schedule.Recipients)
	if err != nil {
		run.failure = err
		run.retry = min(max(2*run.retry, backupsRecheck), schedule.Every.Duration, longestBackupRetry)
		run.retryAt = now.Add(run.retry)
		k.log.Warn("could not make a backup", "error", err)
		return
	}
	k.log.Info("made a backup", "path", summary.Path, "revision", summary.Revision, "warnings", summary.Warnings)
	run.last, run.retry = series.Last([]string{name}, now), 0
	run.failure = series.Prune(k.node, path, run.settings)
}

func (r backupRun) state(problem error) *report.Backups {
	state := &report.Backups{
		Directory: r.schedule.Directory, Last: r.last,
		OverdueAfter: backup.OverdueAfter(cmp.Or(r.last, r.began), r.schedule.Every.Duration),
	}
	if problem = cmp.Or(problem, r.failure); problem != nil {
		state.Problem = strings.ReplaceAll(problem.Error(), "\n", "; ")
	}
	return state
}

// show publishes only news, so that an idle agent writes nothing.
func (k *backupKeeper) show(state *report.Backups) {
	if !reflect.DeepEqual(state, k.published) {
		k.published = state
		k.publish(state)
	}
}

// regularFiles finds none in a directory that is yet to be made.
func regularFiles(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			files = append(files, entry.Name())
		}
	}
	return files, nil
}
