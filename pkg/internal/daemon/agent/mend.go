package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/fetch"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

const mendEvery = 30 * time.Second

// mendState returns the job that puts back what a kubelet needs to start. It writes only where there is damage.
func (a *agent) mendState() func(context.Context) error {
	settings := a.settings
	binaries := store.New(a.node.StateDirs())
	kubelets := kubeletRepair{
		file: a.node.ProvenKubeletsFile(), fileLock: &a.checkpointing, binaries: binaries, checked: map[string]string{},
		serving: func() bool {
			holder := a.seat().Holder
			return holder != nil && holder.Phase == seat.Serving
		},
		download: func(ctx context.Context, proven nodestate.Revision) error {
			return fetch.New(a.node, a.settings).Kubelet(ctx, proven.Version, proven.SHA256)
		},
	}
	return func(ctx context.Context) error {
		// That job has the list's last value. Without the file, a node finds no API server after a boot.
		a.servers.Raise()
		return errors.Join(mend(a.node.SettingsFile(), &settings, true), kubelets.run(ctx))
	}
}

// kubeletRepair restores the kubelet's checkpoint file, and the binaries that it names.
type kubeletRepair struct {
	file statefile.File[nodestate.ProvenKubelets]
	// fileLock is shared with the trial, which writes the file too: a repair must not put an older one back.
	fileLock *sync.Mutex
	binaries store.Store
	// serving reports whether a kubelet runs now.
	serving  func() bool
	download func(context.Context, nodestate.Revision) error

	last nodestate.ProvenKubelets
	// checked holds the stamp of each binary whose copies were whole, so that they are hashed only after a change.
	checked map[string]string
}

// run holds the lock for the file alone. A download can take half an hour, and a kubelet that passes its trial must not wait for it.
func (r *kubeletRepair) run(ctx context.Context) error {
	r.fileLock.Lock()
	errs := []error{mend(r.file, &r.last, len(r.last.Revisions) > 0)}
	r.fileLock.Unlock()
	for i, proven := range r.last.Revisions {
		if r.checked[proven.SHA256] == r.binaries.Stamp(proven.SHA256) {
			continue
		}
		err := r.binaries.Mirror(proven.SHA256)
		// A runner puts back what it has open. After a boot with no whole copy, only a download is left.
		if err != nil && i == 0 && !r.serving() {
			err = errors.Join(err, r.download(ctx, proven))
		}
		if err == nil {
			r.checked[proven.SHA256] = r.binaries.Stamp(proven.SHA256)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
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
