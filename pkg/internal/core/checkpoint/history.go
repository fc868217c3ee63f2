// Package checkpoint decides, for one DaemonSet on one node, which revision is checkpointed and when that checkpoint
// runs as a static pod. It does no I/O.
//
//	From      When                                                                  To
//	none      a pod is proven                                                       saved
//	saved     a pod of another revision is proven                                   saved, with the old one as previous
//	saved     the current revision fails a leader probe                             saved, back at the previous one
//	saved     no proven pod is healthy, after a grace period if one may recover     active: the static pod runs
//	active    the static pod does not become healthy                                active, as the other revision if any
//	active    a proven pod is healthy, or a pod needs the static pod's host ports   saved
//	any       the DaemonSet has left the node                                       none
//
// The files in testdata/traces show each rule.
package checkpoint

// Entry is one checkpointed revision.
type Entry struct {
	Revision string `json:"revision"`
	// Pod is the UID of the pod in which it was last proven.
	Pod string `json:"pod"`
	// Worked is true once the revision has passed a leader probe.
	Worked bool `json:"worked,omitempty"`
}

// History names a DaemonSet's current and previous checkpoints. It is stored on disk.
type History struct {
	Current  Entry `json:"current,omitzero"`
	Previous Entry `json:"previous,omitzero"`
	// Rejected is the UID of a pod that looks healthy, but has failed a leader probe.
	Rejected string `json:"rejected,omitempty"`
}

// Has reports whether the revision is the current or the previous checkpoint.
func (l History) Has(revision string) bool {
	return revision != "" && (l.Current.Revision == revision || l.Previous.Revision == revision)
}

// withCurrent returns the history with the pod's revision as the current one. A health check says little about a leader-elected
// component, so its previous revision is replaced only by one that has passed a leader probe.
func (l History) withCurrent(pod Copy, elected bool) History {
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
