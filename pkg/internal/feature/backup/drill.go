package backup

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// LockDrill takes the lock that a drill holds from its start until it has cleaned up. It fails at once if one is running.
func LockDrill(node nodestate.Node) (unlock func(), err error) {
	if err := fsutil.MkdirAll(node.Path(nodestate.DrillDir), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(node.Path(nodestate.DrillDir))
	if err != nil {
		return nil, err
	}
	if err := fsutil.TryLock(dir); err != nil || !fsutil.IsAt(dir, dir.Name()) {
		_ = dir.Close()
		return nil, hint.Errorf("another 'bootlet backup verify --restore' is running on this host").Fix("wait until it has ended")
	}
	return func() {
		_ = os.Remove(dir.Name()) // it stays if the clean-up has failed
		_ = dir.Close()
	}, nil
}

// RemoveDrill removes a drill's static pods, containers and data. The caller holds the lock. staticPodDir may be empty.
func RemoveDrill(ctx context.Context, node nodestate.Node, runtime *cri.Client, staticPodDir string) (err error) {
	if staticPodDir != "" {
		manifests, _ := filepath.Glob(filepath.Join(staticPodDir, names.DrillPodPrefix+"*.yaml")) // the pattern is valid
		for _, path := range manifests {
			err = errors.Join(err, fsutil.Remove(path))
		}
	}
	// A kubelet would leave the stopped containers for its next garbage collection.
	err = errors.Join(err, wait.Until(ctx, "the drill's containers to go", 200*time.Millisecond, nil, func(ctx context.Context) error {
		return runtime.RemovePods(ctx, func(name string) bool { return strings.HasPrefix(name, names.DrillPodPrefix) })
	}))
	entries, readErr := os.ReadDir(node.Path(nodestate.DrillDir))
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(node.Path(nodestate.DrillDir, entry.Name())))
	}
	return errors.Join(err, readErr)
}

// RemoveAbandonedDrill cleans up after a drill that was killed, if there was one.
func RemoveAbandonedDrill(ctx context.Context, node nodestate.Node, runtime *cri.Client, staticPodDir string) error {
	if entries, _ := os.ReadDir(node.Path(nodestate.DrillDir)); len(entries) == 0 {
		return nil
	}
	unlock, err := LockDrill(node)
	if err != nil {
		return nil //nolint:nilerr // it is still running
	}
	defer unlock()
	return RemoveDrill(ctx, node, runtime, staticPodDir)
}

// WhileRoomFor returns a writer to file that fails before the disk lacks the room for that many copies of all that was written.
func WhileRoomFor(node nodestate.Node, file *os.File, copies int64) io.Writer {
	return &roomWriter{source: sourceOf(node), file: file, copies: copies}
}

type roomWriter struct {
	source                   source
	file                     *os.File
	copies, written, allowed int64
}

func (w *roomWriter) Write(p []byte) (int, error) {
	if w.written += int64(len(p)); w.written > w.allowed {
		w.allowed = w.written + syncEvery
		if err := w.source.checkRoom(filepath.Dir(w.file.Name()), (w.copies-1)*w.allowed+syncEvery); err != nil {
			return 0, err
		}
		// The running etcd's own syncs must not wait behind all of it.
		if err := w.file.Sync(); err != nil {
			return 0, err
		}
	}
	return w.file.Write(p)
}
