package podcopy

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/core/checkpoint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// Stored is the file format of one DaemonSet's checkpoint. It is a single file, so that it is either complete or absent.
type Stored struct {
	History checkpoint.History `json:"ledger"`
	// Copies holds a copy for the current and for the previous revision, by revision.
	Copies map[string]Copy `json:"snapshots"`
	// AsStarted is the current revision as it was when its containers started, if its volumes have changed since. No
	// start has proven the newer content. Run identifies those containers.
	AsStarted *Copy  `json:"asStarted,omitempty"`
	Run       string `json:"run,omitempty"`
}

// Check returns an error if any copy is incomplete. A backup may hold such a file, which would otherwise crash the agent.
func (s Stored) Check() error {
	for revision, kept := range s.All() {
		if err := kept.Check(); err != nil {
			return fmt.Errorf("damaged: revision %.40q %w", revision, err)
		}
	}
	return nil
}

// All yields every copy with its revision, starting with the current revision.
func (s Stored) All() iter.Seq2[string, Copy] {
	return func(yield func(string, Copy) bool) {
		for _, entry := range []checkpoint.Entry{s.History.Current, s.History.Previous} {
			if kept, ok := s.Copies[entry.Revision]; ok && !yield(entry.Revision, kept) {
				return
			}
		}
		if s.AsStarted != nil {
			yield(s.History.Current.Revision, *s.AsStarted)
		}
	}
}

// WithHistory returns s with another history of revisions, and without the copies of revisions that are not in it. A revision
// that stops being the current one keeps its AsStarted copy, since a start has proven that content.
func (s Stored) WithHistory(history checkpoint.History) Stored {
	next := Stored{History: history, Copies: map[string]Copy{}, AsStarted: s.AsStarted, Run: s.Run}
	maps.Copy(next.Copies, s.Copies)
	if current := s.History.Current.Revision; current != history.Current.Revision && s.AsStarted != nil {
		next.Copies[current], next.AsStarted = *s.AsStarted, nil
	}
	maps.DeleteFunc(next.Copies, func(revision string, _ Copy) bool { return !history.Has(revision) })
	return next
}

// Refresh stores a new copy of the current revision, and reports whether anything changed. run identifies the pod's
// containers. A renewed token is no change, so that an idle agent does not write to disk.
func (s *Stored) Refresh(fresh Copy, run string) (changed bool) {
	old, have := s.Copies[s.History.Current.Revision]
	switch {
	case run != s.Run || !have:
		s.AsStarted, s.Run = nil, run
	case fresh.Digest == old.Digest:
		return false
	case s.AsStarted == nil:
		s.AsStarted = &old
	}
	s.Copies[s.History.Current.Revision] = fresh
	return true
}

// StoredFile returns the file in dir that holds the checkpoint of the named DaemonSet.
func StoredFile(dir statefile.Dir, name string) statefile.File[Stored] {
	return statefile.File[Stored]{Dir: dir, Name: name + ".json", Version: 1}
}

// ReadCurrent reads the copy of a DaemonSet's current revision from its checkpoint in dir.
func ReadCurrent(dir statefile.Dir, name string) (revision string, good Copy, found bool) {
	kept, _ := StoredFile(dir, name).Read() // a damaged file counts as missing
	good, found = kept.Copies[kept.History.Current.Revision]
	return kept.History.Current.Revision, good, found
}

// ReadLastWorking reads the copy of a leader-elected component's previous revision, if that has done work as the leader and the current
// one has not yet. It finds none if their images differ: on a node that has not led since an upgrade, that would be the old version.
func ReadLastWorking(dir statefile.Dir, name string) (revision string, good Copy, found bool) {
	kept, _ := StoredFile(dir, name).Read() // a damaged file counts as missing
	current, previous := kept.History.Current, kept.History.Previous
	if current.Worked || !previous.Worked || !kept.sameImages(current, previous) {
		return "", Copy{}, false
	}
	return previous.Revision, kept.Copies[previous.Revision], true
}

// sameImages reports whether both revisions have a copy, and the copies use the same images.
func (s Stored) sameImages(a, b checkpoint.Entry) bool {
	first, second := s.Copies[a.Revision], s.Copies[b.Revision]
	return first.Pod != nil && second.Pod != nil && slices.Equal(first.Images(), second.Images())
}
