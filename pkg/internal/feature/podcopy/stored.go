package podcopy

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// Stored is one DaemonSet's checkpoint. It is one file, so that it is whole or absent.
type Stored struct {
	Ledger checkpoint.Ledger `json:"ledger"`
	// Snapshots are by revision, one for each entry of the ledger.
	Snapshots map[string]Copy `json:"snapshots"`
	// AsStarted is the current revision as its containers found it, if its volumes have changed
	// under them since. No start has proven the newer content. Run names those containers.
	AsStarted *Copy  `json:"asStarted,omitempty"`
	Run       string `json:"run,omitempty"`
}

// Check keeps a file that no agent wrote, as a backup may hold, from ending this one.
func (s Stored) Check() error {
	for revision, kept := range s.All() {
		if err := kept.Check(); err != nil {
			return fmt.Errorf("damaged: revision %.40q %w", revision, err)
		}
	}
	return nil
}

// All lists every snapshot with its revision, the current one's first.
func (s Stored) All() iter.Seq2[string, Copy] {
	return func(yield func(string, Copy) bool) {
		for _, entry := range []checkpoint.Entry{s.Ledger.Current, s.Ledger.Previous} {
			if kept, ok := s.Snapshots[entry.Revision]; ok && !yield(entry.Revision, kept) {
				return
			}
		}
		if s.AsStarted != nil {
			yield(s.Ledger.Current.Revision, *s.AsStarted)
		}
	}
}

// Under is the same snapshots under another ledger.
func (s Stored) Under(ledger checkpoint.Ledger) Stored {
	next := Stored{Ledger: ledger, Snapshots: map[string]Copy{}, AsStarted: s.AsStarted, Run: s.Run}
	maps.Copy(next.Snapshots, s.Snapshots)
	if current := s.Ledger.Current.Revision; current != ledger.Current.Revision && s.AsStarted != nil {
		next.Snapshots[current], next.AsStarted = *s.AsStarted, nil
	}
	maps.DeleteFunc(next.Snapshots, func(revision string, _ Copy) bool { return !ledger.Has(revision) })
	return next
}

// Refresh takes in a copy of the current revision, and reports whether that is news.
// A renewed token is none: an idle agent leaves the disk alone.
func (s *Stored) Refresh(fresh Copy, run string) (changed bool) {
	old, have := s.Snapshots[s.Ledger.Current.Revision]
	switch {
	case run != s.Run || !have:
		s.AsStarted, s.Run = nil, run
	case fresh.Digest == old.Digest:
		return false
	case s.AsStarted == nil:
		s.AsStarted = &old
	}
	s.Snapshots[s.Ledger.Current.Revision] = fresh
	return true
}

func StoredFile(dir statefile.Dir, name string) statefile.File[Stored] {
	return statefile.File[Stored]{Dir: dir, Name: name + ".json", Version: 1}
}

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
