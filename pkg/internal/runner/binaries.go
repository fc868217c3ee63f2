package runner

import (
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/store"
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
}

func newBinaries() *binaries {
	return &binaries{store: store.New(node.State()), found: map[string]lookup{}}
}

func (b *binaries) path(sha string) (string, error) {
	known, ok := b.found[sha]
	if stamp := b.store.Stamp(sha); !ok || known.stamp != stamp {
		known.stamp = stamp
		known.path, known.err = b.store.Path(sha)
		b.found[sha] = known
	}
	return known.path, known.err
}
