package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// backupUploader copies scheduled backups to their bucket. It works in the background, so that the bucket never delays a backup.
type backupUploader struct {
	log    *slog.Logger
	upload func(backup.Series, context.Context, config.Backups, []string, time.Time) (time.Time, error)
	// ended is raised after each upload.
	ended   wait.Trigger
	running sync.WaitGroup

	mu      sync.Mutex
	current *uploadState
}

// uploadState is the state of the uploads under one set of settings.
type uploadState struct {
	settings config.Backups
	began    time.Time
	// cancel is set while an upload runs.
	cancel context.CancelFunc
	// last is when the newest backup in the bucket was made.
	last    time.Time
	failure error
	retry   time.Duration
	retryAt time.Time
}

// sync starts an upload if the bucket may lack the newest of the local files, and returns the state of the uploads.
func (u *backupUploader) sync(ctx context.Context, series backup.Series, settings config.Backups, files []string, now time.Time,
) report.Uploads {
	u.mu.Lock()
	defer u.mu.Unlock()
	// A time in the future means that the clock was set back.
	if u.current == nil || !reflect.DeepEqual(settings, u.current.settings) || u.current.began.After(now) || u.current.last.After(now) {
		if u.current != nil && u.current.cancel != nil {
			u.current.cancel()
		}
		u.current = &uploadState{settings: settings, began: now.UTC().Truncate(time.Second)}
	}
	state, every := u.current, settings.Schedule().Every.Duration
	if state.cancel == nil && series.LastEncrypted(files, now).After(state.last) && !now.Before(state.retryAt) {
		var uploading context.Context
		uploading, state.cancel = context.WithCancel(ctx)
		u.running.Go(func() {
			last, err := u.upload(series, uploading, settings, files, now)
			u.finish(state, last, err)
		})
	}
	// After a restart or a change of the settings, the first upload gets its time.
	since := state.began
	if state.last.After(since) {
		since = state.last
	}
	result := report.Uploads{URL: settings.Bucket(), Last: state.last, OverdueAfter: backup.OverdueAfter(since, every)}
	if state.failure != nil {
		result.Problem = ui.SafeLine(fmt.Sprintf("%.500s", state.failure))
	}
	return result
}

// finish records the outcome of an upload. After a failure, it doubles the delay before the next attempt.
func (u *backupUploader) finish(state *uploadState, last time.Time, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	state.cancel()
	state.cancel, state.failure, state.last = nil, err, cmp.Or(last, state.last)
	if err == nil {
		state.retry = 0
	} else {
		state.retry = min(max(2*state.retry, backupsRecheck), state.settings.Schedule().Every.Duration, longestBackupRetry)
		state.retryAt = time.Now().Add(state.retry)
		u.log.Warn("could not upload a backup", "error", err)
	}
	u.ended.Raise()
}
