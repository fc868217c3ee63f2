package standdown

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// Servers are polled often just after the agent starts, when the network may be late and the old cluster is about to form.
	quickPoll = time.Second
	quickFor  = 30 * time.Second
	slowPoll  = 30 * time.Second
	// identityPoll is how soon the identity of a new member is stored, and how long the member has to answer.
	identityPoll = 3 * time.Second
)

// Watcher detects a recovered cluster that has replaced this node's cluster.
type Watcher struct {
	log       *slog.Logger
	announced chan string

	stored        statefile.File[memberState]
	queryIdentity func(ctx context.Context, address string) (identity, error)
	hasQuorum     func(context.Context) bool
	servers       func() []string
	announceTo    func(ctx context.Context, address string)

	// lock guards the stored file and the fields below. It is a channel because a mutex would stop the clock of synctest.
	lock chan struct{}
	// hadQuorum is the result of the last check of this node's member.
	hadQuorum bool
	// ignored holds the etcd cluster IDs of test recoveries.
	ignored map[uint64]bool
}

// NewWatcher returns a Watcher for the node that has these addresses.
func NewWatcher(node nodestate.Node, addresses []string, log *slog.Logger) *Watcher {
	return &Watcher{
		log: log, announced: make(chan string), stored: memberFile(node),
		lock: make(chan struct{}, 1), ignored: map[uint64]bool{},
		queryIdentity: func(ctx context.Context, address string) (identity, error) {
			setup, _ := node.Setup() // a node without one has the default prefix
			return queryIdentity(ctx, node, address, setup.Cluster.EtcdPrefix())
		},
		hasQuorum:  func(ctx context.Context) bool { return hasQuorum(ctx, node) },
		announceTo: func(ctx context.Context, address string) { Announce(ctx, node, []string{address}, addresses[0]) },
		servers:    func() []string { return otherServers(node, addresses) },
	}
}

// otherServers lists the control-plane nodes that this node knows, without itself.
func otherServers(node nodestate.Node, own []string) []string {
	return slices.DeleteFunc(node.Servers().Addresses, func(address string) bool { return slices.Contains(own, address) })
}

// HandleAnnouncement makes the running watcher check the server at address. It never blocks, because announcements are repeated.
func (w *Watcher) HandleAnnouncement(address string) {
	select {
	case w.announced <- address:
	default:
	}
}

// WaitForReplacement checks the known and the announced servers until one belongs to a cluster that has replaced this node's.
// It returns that server's address, or ctx's error.
func (w *Watcher) WaitForReplacement(ctx context.Context) (string, error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() { wait.NewTrigger().Loop(ctx, w.refreshMemberFile) })

	found := make(chan string)
	// Each server is checked in its own goroutine, so that a dead one delays no other.
	check := func(address string) {
		running.Go(func() {
			if w.isReplacedBy(ctx, address) {
				select {
				case found <- address:
				case <-ctx.Done():
				}
			}
		})
	}
	began, due := time.Now(), time.After(0)
	for {
		select {
		case address := <-found:
			return address, nil
		case address := <-w.announced:
			check(address)
		case <-due:
			for _, address := range w.servers() {
				check(address)
			}
			due = time.After(slowPoll)
			if time.Since(began) < quickFor {
				due = time.After(quickPoll)
			}
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// isReplacedBy reports whether the etcd at address is a later recovery of this node's cluster. It is false while either identity is
// unknown, as on a node with no etcd member. If this node's cluster is the later one, it announces that to address.
func (w *Watcher) isReplacedBy(ctx context.Context, address string) bool {
	own, err := w.stored.Read()
	if err != nil {
		return false
	}
	other, err := w.queryIdentity(ctx, address)
	// The host of an earlier recovery may come back at an address that this cluster never knew, so reply to its announcement.
	if err == nil && own.replaces(other) {
		w.announceTo(ctx, address)
	}
	if err != nil || !other.replaces(own.identity) {
		return false
	}
	// A recovery on a known server is never a test: workers use that server too, and would be split between the two clusters.
	return slices.Contains(w.servers(), address) || !w.isTestRecovery(ctx, address, other)
}

// isTestRecovery reports whether the other cluster was recovered while this node's cluster had a quorum.
func (w *Watcher) isTestRecovery(ctx context.Context, address string, other identity) bool {
	w.lock <- struct{}{}
	defer func() { <-w.lock }()
	if w.ignored[other.ClusterID] {
		return true
	}
	// Extend the current span first, because the recovery may be later than the last check.
	if w.hadQuorum {
		w.recordMemberState(ctx)
	}
	if own, _ := w.stored.Read(); !own.Quorums.hadQuorumAt(other.restoredAt()) {
		return false
	}
	w.ignored[other.ClusterID] = true
	w.log.Warn("a recovery of this cluster runs at another address; this node keeps running, because it had a quorum during that recovery",
		"address", address)
	return true
}

// refreshMemberFile updates the memberFile, and returns the delay until the next update.
func (w *Watcher) refreshMemberFile(ctx context.Context) time.Duration {
	w.lock <- struct{}{}
	defer func() { <-w.lock }()
	if !w.recordMemberState(ctx) {
		return identityPoll
	}
	return slowPoll
}

// recordMemberState stores the identity and quorum of this node's member, and reports whether the member responded.
// The caller holds the lock.
func (w *Watcher) recordMemberState(ctx context.Context) bool {
	unbroken := w.hadQuorum
	w.hadQuorum = false
	if !fsutil.Exists(w.stored.Dir[0] + "/wal") {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, identityPoll)
	defer cancel()
	present, err := w.queryIdentity(ctx, localMember)
	if err != nil {
		return false
	}
	stored, _ := w.stored.Read() // a damaged file is written anew
	stored.identity = present
	w.hadQuorum = w.hasQuorum(ctx)
	if w.hadQuorum {
		stored.Quorums = stored.Quorums.withQuorumAt(time.Now(), unbroken)
	}
	if err := w.stored.Write(stored); err != nil {
		w.log.Warn("could not store the identity of this node's etcd member", "error", err)
	}
	return true
}
