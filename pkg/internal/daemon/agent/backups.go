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

// runBackups makes scheduled backups until ctx ends. It rereads the schedule from the node's setup file, which may change at any time.
func (a *agent) runBackups(ctx context.Context) {
	due := wait.NewTrigger()
	scheduler := backupScheduler{
		node: a.node, nodeName: a.settings.Name, log: a.log, save: backup.SaveScheduled,
		publish:  func(state *report.Backups) { a.updateReport(func(n *report.Node) { n.Backups = state }) },
		uploader: &backupUploader{log: a.log, upload: backup.Series.Upload, ended: due},
	}
	defer scheduler.uploader.running.Wait()
	settings := config.Backups{Disabled: true}
	due.Loop(ctx, func(ctx context.Context) time.Duration {
		// While the file cannot be read, the last schedule applies.
		if setup, err := a.node.Setup(); err == nil {
			settings = backupSettings(setup)
		}
		scheduler.backUpIfDue(ctx, settings, time.Now())
		return backupsRecheck
	})
}

// backupSettings returns the node's backup settings. Backups are disabled on a worker, on an adopted node, and
// until a host's setup is finished.
func backupSettings(setup nodestate.SetupState) config.Backups {
	if !setup.IsFinishedControlPlane() {
		return config.Backups{Disabled: true}
	}
	return setup.Cluster.Backups
}

// backupScheduler makes backups when they are due, and reports their state.
type backupScheduler struct {
	node     nodestate.Node
	nodeName string
	log      *slog.Logger
	save     func(ctx context.Context, node nodestate.Node, path string, recipients []string) (backup.Summary, error)
	publish  func(*report.Backups)
	uploader *backupUploader

	published *report.Backups
	current   scheduleState
}

// scheduleState is the state of one schedule. It is reset when the settings change.
type scheduleState struct {
	// settings are as the user gave them, and schedule has the defaults too.
	settings, schedule config.Backups
	began              time.Time
	last               time.Time
	// failure is the error of the last attempt. The next attempt is at retryAt.
	failure error
	retry   time.Duration
	retryAt time.Time
	// uploads is set if the schedule has a bucket.
	uploads *report.Uploads
}

// backUpIfDue makes a backup if the last one is old enough and no retry delay is running, and publishes the state of backups.
func (k *backupScheduler) backUpIfDue(ctx context.Context, settings config.Backups, now time.Time) {
	if !reflect.DeepEqual(settings, k.current.settings) || k.current.began.IsZero() {
		k.current = scheduleState{settings: settings, schedule: settings.Schedule(), began: now.UTC().Truncate(time.Second)}
	}
	if settings.Disabled {
		k.publishIfChanged(nil)
		return
	}
	series, files, err := k.listBackups()
	if err == nil {
		k.current.last = series.Last(files, now)
		if backup.IsDue(k.current.last, now, k.current.schedule.Every.Duration) && !now.Before(k.current.retryAt) {
			// The state is published first, so that a backup that hangs is still reported as overdue.
			k.publishIfChanged(k.current.report(nil))
			k.makeBackup(ctx, series, now)
			series, files, err = k.listBackups()
		}
	}
	if settings.Bucket() != "" && err == nil {
		k.current.uploads = new(k.uploader.sync(ctx, series, settings, files, now))
	}
	if ctx.Err() == nil {
		k.publishIfChanged(k.current.report(err))
	}
}

// listBackups returns this node's series of backups, and the names of the files in the backup directory.
func (k *backupScheduler) listBackups() (backup.Series, []string, error) {
	ca, err := os.ReadFile(k.node.Path(nodestate.CAFile))
	if err != nil {
		return backup.Series{}, nil, err
	}
	series, err := backup.NewSeries(k.nodeName, ca)
	if err != nil {
		return backup.Series{}, nil, fmt.Errorf("%s: %w", nodestate.CAFile, err)
	}
	files, err := regularFiles(k.current.schedule.LocalDirectory())
	return series, files, err
}

// makeBackup saves one backup and prunes old ones. After a failure, it doubles the delay before the next attempt.
func (k *backupScheduler) makeBackup(ctx context.Context, series backup.Series, now time.Time) {
	run, schedule := &k.current, k.current.schedule
	name := series.Name(now, len(schedule.Recipients) > 0)
	path := filepath.Join(schedule.LocalDirectory(), name)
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

// report returns the state of backups for the node's report. It shows problem, or else the last failure.
func (r scheduleState) report(problem error) *report.Backups {
	state := &report.Backups{
		Directory: r.schedule.LocalDirectory(), Last: r.last, Uploads: r.uploads,
		OverdueAfter: backup.OverdueAfter(cmp.Or(r.last, r.began), r.schedule.Every.Duration),
	}
	if problem = cmp.Or(problem, r.failure); problem != nil {
		state.Problem = strings.ReplaceAll(problem.Error(), "\n", "; ")
	}
	return state
}

// publishIfChanged publishes state if it differs from the last one, so that an idle agent writes nothing.
func (k *backupScheduler) publishIfChanged(state *report.Backups) {
	if !reflect.DeepEqual(state, k.published) {
		k.published = state
		k.publish(state)
	}
}

// regularFiles returns the names of the regular files in dir, and none if dir does not exist.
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
