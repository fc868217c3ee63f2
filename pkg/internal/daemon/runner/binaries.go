package runner

import (
	"io"
	"os"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
)

// binaryCache finds kubelets in the store. It hashes one again only when its files have changed, so that hashing
// does not delay a handover.
type binaryCache struct {
	store store.Store
	found map[string]cachedBinary
}

type cachedBinary struct {
	stamp, path string
	err         error
	// open is the last intact copy. It stays readable after the file is deleted, so the store can be restored from it.
	open *os.File
}

func newBinaryCache(node nodestate.Node) *binaryCache {
	return &binaryCache{store: store.New(node.StateDirs()), found: map[string]cachedBinary{}}
}

// path returns the path of an intact kubelet with that SHA-256. If the store has lost it, path restores it from the open file.
func (b *binaryCache) path(sha string) (string, error) {
	known, ok := b.found[sha]
	stamp := b.store.Stamp(sha)
	if ok && known.stamp == stamp && (known.err == nil || known.open == nil) {
		return known.path, known.err
	}
	known.stamp = stamp
	known.path, known.err = b.store.Path(sha)
	if known.err != nil && known.open != nil {
		if _, err := b.store.Add(io.NewSectionReader(known.open, 0, store.MaxSize), sha); err == nil {
			known.stamp = b.store.Stamp(sha)
			known.path, known.err = b.store.Path(sha)
		}
	}
	if file, err := os.Open(known.path); known.err == nil && err == nil {
		_ = known.open.Close() // it is nil the first time, which Close accepts
		known.open = file
	}
	b.found[sha] = known
	return known.path, known.err
}

// retain closes and forgets the binaries for which keep is false, so that their disk space can be freed.
func (b *binaryCache) retain(keep func(sha string) bool) {
	for sha, known := range b.found {
		if !keep(sha) {
			_ = known.open.Close()
			delete(b.found, sha)
		}
	}
}
