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

const repairEvery = 30 * time.Second

// repairStateJob returns the job that restores the files and binaries that a kubelet needs to start. It writes
// only what is damaged or missing.
func (a *agent) repairStateJob() func(context.Context) error {
	settings := a.settings
	binaries := store.New(a.node.StateDirs())
	kubelets := kubeletRepair{
		file: a.node.ProvenKubeletsFile(), fileLock: &a.provenKubeletsLock, binaries: binaries, checked: map[string]string{},
		serving: func() bool {
			holder := a.seatView().Holder
			return holder != nil && holder.Phase == seat.Serving
		},
		download: func(ctx context.Context, proven nodestate.Revision) error {
			return fetch.New(a.node, a.settings).Kubelet(ctx, proven.Version, proven.SHA256)
		},
	}
	return func(ctx context.Context) error {
		// syncServersJob rewrites the server list from memory. Without that file, a node finds no API server after a boot.
		a.serversDue.Raise()
		return errors.Join(repairFile(a.node.SettingsFile(), &settings, true), kubelets.repair(ctx))
	}
}

// kubeletRepair restores the file of proven kubelets, and the binaries that it names.
type kubeletRepair struct {
	file statefile.File[nodestate.ProvenKubelets]
	// fileLock is shared with the trial, which writes the file too: a repair must not put an older one back.
	fileLock *sync.Mutex
	binaries store.Store
	// serving reports whether a kubelet runs now.
	serving  func() bool
	download func(context.Context, nodestate.Revision) error

	last nodestate.ProvenKubelets
	// checked holds the stamp of each binary whose copies were intact, so that they are hashed only after a change.
	checked map[string]string
}

// repair restores the file, then each binary. It holds the lock only for the file: a download can take half an
// hour, and a kubelet that passes its trial must not wait for it.
func (r *kubeletRepair) repair(ctx context.Context) error {
	r.fileLock.Lock()
	errs := []error{repairFile(r.file, &r.last, len(r.last.Revisions) > 0)}
	r.fileLock.Unlock()
	for i, proven := range r.last.Revisions {
		if r.checked[proven.SHA256] == r.binaries.Stamp(proven.SHA256) {
			continue
		}
		err := r.binaries.Replicate(proven.SHA256)
		// A runner restores the binary that it has open. After a boot with no intact copy, the binary must be downloaded.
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

// repairFile rewrites a file's copies from an intact one, and stores that value in last. With no intact copy it
// writes last, if known is true.
func repairFile[T any](file statefile.File[T], last *T, known bool) error {
	if value, err := file.Read(); err == nil {
		*last = value
	} else if !known {
		return err
	}
	return file.Write(*last)
}
