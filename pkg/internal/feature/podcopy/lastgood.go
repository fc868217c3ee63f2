package podcopy

import (
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// LastGood reads a DaemonSet's current checkpoint from a directory of them.
func LastGood(dir statefile.Dir, name string) (revision string, good Copy, found bool) {
	kept, _ := StoredFile(dir, name).Read() // a damaged one is none
	good, found = kept.Snapshots[kept.Ledger.Current.Revision]
	return kept.Ledger.Current.Revision, good, found
}

// LastWorked reads the checkpoint of a leader's previous revision, if that has done work and the current one has not yet.
// It finds none across an upgrade: a node that has not led since still has the old version as that.
func LastWorked(dir statefile.Dir, name string) (revision string, good Copy, found bool) {
	kept, _ := StoredFile(dir, name).Read() // a damaged one is none
	current, previous := kept.Ledger.Current, kept.Ledger.Previous
	if current.Worked || !previous.Worked || !kept.sameImages(current, previous) {
		return "", Copy{}, false
	}
	return previous.Revision, kept.Snapshots[previous.Revision], true
}

func (s Stored) sameImages(a, b checkpoint.Entry) bool {
	first, second := s.Snapshots[a.Revision], s.Snapshots[b.Revision]
	return first.Pod != nil && second.Pod != nil && slices.Equal(first.Images(), second.Images())
}
