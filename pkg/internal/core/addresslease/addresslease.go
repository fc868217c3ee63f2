// Package addresslease decides which control-plane node holds the virtual address.
//
// The lease is one key in etcd, which its holder writes again and again. The others take it once they have seen no write for
// Duration, each by its own clock. A lease of etcd's own would take longer to end, since each new leader extends all of them.
package addresslease

import "time"

// The times of a lease, on a machine of usual speed.
const (
	RenewEvery = time.Second
	Duration   = 3 * time.Second
)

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

	last  Record
	since time.Time
}

// Observe takes a record that was read at now, and returns whether the node should write its name to it if its API server is ready.
// A holder whose API server is not ready stops writing, so that another node takes over. It keeps the address until then.
func (o *Observer) Observe(record Record, now time.Time) (write bool) {
	if record != o.last || o.since.IsZero() {
		o.last, o.since = record, now
	}
	unchanged := now.Sub(o.since) / time.Duration(max(o.Slowdown, 1))
	if record.Holder == o.Node {
		return unchanged >= RenewEvery/2
	}
	return record.Holder == "" || unchanged >= Duration
}
