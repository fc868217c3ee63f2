package runner

import (
	"io"
	"os"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
)

// binaries finds kubelets in the store. It hashes one again only when its files have
// changed, which keeps the hashing out of a handover.
type binaries struct {
	store store.Store
	found map[string]lookup
}

type lookup struct {
	stamp, path string
	err         error
	// open is the last whole copy. It outlives its name, and so can be put back.
	open *os.File
}

func newBinaries(node nodestate.Node) *binaries {
	return &binaries{store: store.New(node.StateDirs()), found: map[string]lookup{}}
}

func (b *binaries) path(sha string) (string, error) {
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
		_ = known.open.Close() // of nil, the first time
		known.open = file
	}
	b.found[sha] = known
	return known.path, known.err
}

// forgetAllBut closes the binaries that are no longer offered, so that their space can be freed.
func (b *binaries) forgetAllBut(keep func(sha string) bool) {
	for sha, known := range b.found {
		if !keep(sha) {
			_ = known.open.Close()
			delete(b.found, sha)
		}
	}
}
