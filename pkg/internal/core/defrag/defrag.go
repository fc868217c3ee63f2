// Package defrag decides when a node compacts and defragments its etcd member, and when it ends a NOSPACE alarm. It does no I/O.
//
// A full etcd takes no write, so the nodes cannot share a lock. Each reads every member's size instead, and all of them work
// out the same order from that.
package defrag

import (
	"cmp"
	"slices"
	"time"
)

const (
	// WarnPercent of the quota is where a database counts as nearly full.
	WarnPercent = 75
	// disarmPercent of the quota must not be exceeded by any member when the alarm ends, or the next writes would raise it again.
	disarmPercent = 95
	// minGain is the least that a routine defragmentation must free, unless a tenth of the quota is less.
	minGain = 100 << 20
	// minPause is the least time between two routine defragmentations of a member.
	minPause = 10 * time.Minute
	// turn is how long a member is waited for: one that is silent, since it may be being defragmented, and one that does not take
	// its turn, since its agent may be down or its disk too full.
	turn = 90 * time.Second
	// reservedPercent of the disk stays free in a routine defragmentation, so that the kubelet evicts no pod for it.
	reservedPercent = 15
)

// Member is what a node knows of one of etcd's members.
type Member struct {
	ID uint64
	// Answers is false for a member that is down or being defragmented. Its sizes are then zero.
	Answers     bool
	Size, InUse int64
}

// Observation is what a node knows of etcd.
type Observation struct {
	Members []Member
	// Own and Leader are members' IDs.
	Own, Leader uint64
	Quota       int64
	NoSpace     bool
	// Compacted says that this node has compacted the history up to the present revision.
	Compacted bool
	// SinceDefragment is the time since this node last tried to defragment its member.
	SinceDefragment time.Duration
	// UnchangedFor is for how long Queue has returned the same.
	UnchangedFor time.Duration
	// DiskFree and DiskSize describe the filesystem of this node's member.
	DiskFree, DiskSize int64
}

// Action is what a node does next.
type Action string

// The actions.
const (
	Nothing    Action = ""
	Compact    Action = "compact"
	Defragment Action = "defragment"
	Disarm     Action = "disarm"
)

// Decide returns what the node that owns the member Own should do now.
func Decide(o Observation) Action {
	switch {
	case o.Quota <= 0 || o.Leader == 0:
		return Nothing
	case o.NoSpace && !o.Compacted:
		return Compact
	// While etcd takes writes, every member must be there to serve them.
	case len(o.Queue().Silent) > 0 && (!o.NoSpace || o.UnchangedFor < turn):
		return Nothing
	case o.mayDefragment():
		return Defragment
	case o.NoSpace && !slices.ContainsFunc(o.Members, func(m Member) bool { return m.Size*100 > o.Quota*disarmPercent }):
		return Disarm
	}
	return Nothing
}

// Queue lists members by their IDs.
type Queue struct {
	// Due are those that are worth defragmenting, in their order: followers by ID, and then the leader.
	Due, Silent []uint64
}

// Equal reports whether two queues are the same.
func (q Queue) Equal(other Queue) bool {
	return slices.Equal(q.Due, other.Due) && slices.Equal(q.Silent, other.Silent)
}

// Queue returns the members that are due, and those that do not answer.
func (o Observation) Queue() (q Queue) {
	for _, m := range slices.SortedFunc(slices.Values(o.Members), func(a, b Member) int { return cmp.Compare(a.ID, b.ID) }) {
		if !m.Answers {
			q.Silent = append(q.Silent, m.ID)
		} else if o.freesMuch(m) {
			q.Due = append(q.Due, m.ID)
		}
	}
	if i := slices.Index(q.Due, o.Leader); i >= 0 {
		q.Due = append(slices.Delete(q.Due, i, i+1), o.Leader)
	}
	return q
}

// mayDefragment reports whether it is the own member's turn, and its disk has room.
func (o Observation) mayDefragment() bool {
	queue := o.Queue()
	place := slices.Index(queue.Due, o.Own)
	if place < 0 || o.UnchangedFor < turn*time.Duration(place+min(len(queue.Silent), 1)) {
		return false
	}
	// The new file is written beside the old one.
	inUse := o.Members[slices.IndexFunc(o.Members, func(m Member) bool { return m.ID == o.Own })].InUse
	left := o.DiskFree - inUse
	if o.NoSpace {
		return left > inUse/10
	}
	return o.SinceDefragment >= minPause && left*100 > o.DiskSize*reservedPercent
}

// freesMuch reports whether a defragmentation of the member is worth the time in which it does not serve.
func (o Observation) freesMuch(m Member) bool {
	gain := m.Size - m.InUse
	switch {
	case o.NoSpace:
		return gain >= o.Quota/20
	case m.Size*100 >= o.Quota*WarnPercent:
		return gain >= o.Quota/10
	}
	return gain >= m.InUse && gain >= min(minGain, o.Quota/10)
}
