package agent

import (
	"context"
	"errors"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/apiproxy"
	"github.com/bootlet/bootlet/pkg/internal/depot"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/release"
	"github.com/bootlet/bootlet/pkg/internal/revision"
	"github.com/bootlet/bootlet/pkg/internal/seat"
	"github.com/bootlet/bootlet/pkg/internal/statefile"
	"github.com/bootlet/bootlet/pkg/internal/store"
)

const mendEvery = 30 * time.Second

// mendState returns the job that puts back what a kubelet needs to start. It writes only where there is damage.
func (a *agent) mendState() func(context.Context) error {
	settings := a.settings
	var checkpoint revision.Checkpoint
	binaries := store.New(node.State())
	// checked holds the stamp of each binary whose copies were whole, so that they are hashed only after a change.
	checked := map[string]string{}
	return func(ctx context.Context) error {
		// That job has the list's last value. Without the file, a node finds no API server after a boot.
		a.servers.Raise()
		// The trial writes the checkpoint too, and a repair must not put an older one back.
		a.checkpointing.Lock()
		defer a.checkpointing.Unlock()
		errs := []error{mend(node.SettingsFile(), &settings, true)}
		errs = append(errs, mend(revision.CheckpointFile(), &checkpoint, len(checkpoint.Revisions) > 0))
		for i, proven := range checkpoint.Revisions {
			if checked[proven.SHA256] == binaries.Stamp(proven.SHA256) {
				continue
			}
			err := binaries.Mirror(proven.SHA256)
			// A runner puts back what it has open. After a boot with no whole copy, only a download is left.
			if holder := a.seat().Holder; err != nil && i == 0 && (holder == nil || holder.Phase != seat.Serving) {
				downloader := release.Downloader{Dir: node.DownloadDir, Proxy: settings.Proxy}
				servers, _ := apiproxy.File().Read() // without a list there is still the release URL
				err = errors.Join(err, depot.NodeClient(servers.Addresses).KubeletOrRelease(ctx, downloader, settings.ReleaseURL, proven.Version, proven.SHA256, binaries))
			}
			if err == nil {
				checked[proven.SHA256] = binaries.Stamp(proven.SHA256)
			}
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	}
}

// mend rewrites a file's copies from a whole one or, with none left, from its last known value.
func mend[T any](file statefile.File[T], last *T, known bool) error {
	if value, err := file.Read(); err == nil {
		*last = value
	} else if !known {
		return err
	}
	return file.Write(*last)
}
