// Package checkpoint decides, for one DaemonSet on one node, which revision is remembered and when
// it stands in as a static pod. It does no I/O.
package checkpoint

// Entry is one remembered revision.
type Entry struct {
	Revision string `json:"revision"`
	// Pod is the UID of the pod in which it was last proven.
	Pod string `json:"pod"`
	// Worked holds once it has led and done real work.
	Worked bool `json:"worked,omitempty"`
}

// Ledger is what is kept on disk.
type Ledger struct {
	Current  Entry `json:"current,omitzero"`
	Previous Entry `json:"previous,omitzero"`
	// Rejected is the UID of a pod that looks healthy, but led and did no work.
	Rejected string `json:"rejected,omitempty"`
}

// Has reports whether the revision is remembered.
func (l Ledger) Has(revision string) bool {
	return revision != "" && (l.Current.Revision == revision || l.Previous.Revision == revision)
}

// with remembers a proven pod. An elected component's health says little, so its
// previous revision gives way only to one that has worked.
func (l Ledger) with(pod Copy, elected bool) Ledger {
	entry := Entry{Revision: pod.Revision, Pod: pod.UID}
	switch {
	case l.Current.Revision == pod.Revision:
		entry.Worked = l.Current.Worked
	case l.Previous.Revision == pod.Revision:
		entry.Worked, l.Previous = l.Previous.Worked, l.Current
	case !elected || l.Current.Worked || l.Previous == Entry{}:
		l.Previous = l.Current
	}
	l.Current = entry
	return l
}
