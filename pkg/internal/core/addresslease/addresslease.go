// Package addresslease decides which control-plane node holds the virtual address.
//
// The lease is one key in etcd, which its holder writes again and again. The others take it once they have seen no write for
// Duration, each by its own clock. A lease of etcd's own would take longer to end, since each new leader extends all of them.
package addresslease

import (
	"cmp"
	"net/netip"
	"time"
)

// The times of a lease, on a machine of usual speed.
const (
	RenewEvery = time.Second
	Duration   = 3 * time.Second
)

// Key returns the key in etcd that holds the lease of an address.
func Key(address netip.Addr) string { return "/bootlet/virtual-ip/" + address.String() }

// Record is the lease as it was read from etcd.
type Record struct {
	// Holder is a node's name, or empty if no node has written the key.
	Holder string
	// Revision changes with each write.
	Revision int64
}

// Observer is one node's view of the lease.
type Observer struct {
	Node string
	// Slowdown multiplies the lease's times.
	Slowdown int

	last Record
	// since is when last was first read, and before is the time of the read before that one.
	since, before, readAt time.Time
}

// Observe takes a record that was read at now, and returns whether the node should write its name to it if its API server is ready.
// A holder whose API server is not ready stops writing, so that another node takes over. It keeps the address until then.
func (o *Observer) Observe(record Record, now time.Time) (write bool) {
	if record != o.last || o.since.IsZero() {
		o.last, o.since, o.before = record, now, cmp.Or(o.readAt, now)
	}
	o.readAt = now
	elapsed := func(t time.Time) time.Duration { return now.Sub(t) / time.Duration(max(o.Slowdown, 1)) }
	if record.Holder == o.Node {
		return elapsed(o.since) >= RenewEvery/2
	}
	// If the holder was etcd's leader too, its last write is read only after an election. So that time counts, in part.
	return record.Holder == "" || elapsed(o.before) >= Duration && elapsed(o.since) >= Duration-RenewEvery
}
