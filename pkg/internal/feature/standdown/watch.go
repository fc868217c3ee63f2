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
	// Servers are asked quickly after the agent starts, when the network may be late and the old cluster is about to form.
	quickPoll = time.Second
	quickFor  = 30 * time.Second
	slowPoll  = 30 * time.Second
	// identityPoll is how soon the identity of a new member is stored, and how long the member has to answer.
	identityPoll = 3 * time.Second
)

// Watcher looks for a recovered cluster that has replaced this node's.
type Watcher struct {
	log       *slog.Logger
	announced chan string

	stored     statefile.File[member]
	ask        func(ctx context.Context, address string) (identity, error)
	hasQuorum  func(context.Context) bool
	servers    func() []string
	announceTo func(ctx context.Context, address string)

	// lock holds a value while the stored file and what follows are in use. A mutex would stop the clock of synctest.
	lock chan struct{}
	// hadQuorum is what the last check found.
	hadQuorum bool
	// ignored holds the cluster IDs of the recoveries that were made while this cluster ran.
	ignored map[uint64]bool
}

// NewWatcher returns a Watcher for the node that has these addresses.
func NewWatcher(node nodestate.Node, addresses []string, log *slog.Logger) *Watcher {
	return &Watcher{
		log: log, announced: make(chan string), stored: memberFile(node),
		lock: make(chan struct{}, 1), ignored: map[uint64]bool{},
		ask: func(ctx context.Context, address string) (identity, error) {
			setup, _ := node.Setup() // a node without one has the default prefix
			return askIdentity(ctx, node, address, setup.Cluster.EtcdPrefix())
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

// Announced has Wait ask the server at an address. It never blocks: announcements are repeated.
func (w *Watcher) Announced(address string) {
	select {
	case w.announced <- address:
	default:
	}
}

// Wait returns the address of a server whose cluster has replaced this node's, or ctx's error.
func (w *Watcher) Wait(ctx context.Context) (string, error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() { wait.NewTrigger().Loop(ctx, w.storeMember) })

	found := make(chan string)
	// Each server is asked by itself, so that a dead one delays no other.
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

// isReplacedBy is false while either identity is unknown, and so on a node with no etcd member.
// If it is the other way round, it tells that server.
func (w *Watcher) isReplacedBy(ctx context.Context, address string) bool {
	own, err := w.stored.Read()
	if err != nil {
		return false
	}
	other, err := w.ask(ctx, address)
	// An earlier recovery that was lost, and is back, announces itself. It may be at an address that this cluster never knew.
	if err == nil && own.replaces(other) {
		w.announceTo(ctx, address)
	}
	if err != nil || !other.replaces(own.identity) {
		return false
	}
	// Workers list a known server too, so they would be split between the two clusters.
	return slices.Contains(w.servers(), address) || !w.isRehearsal(ctx, address, other)
}

// isRehearsal reports whether a recovery was made while this node's cluster had a quorum.
func (w *Watcher) isRehearsal(ctx context.Context, address string, other identity) bool {
	w.lock <- struct{}{}
	defer func() { <-w.lock }()
	if w.ignored[other.ClusterID] {
		return true
	}
	// Only a span that is still open can have grown past the recovery.
	if w.hadQuorum {
		w.checkMember(ctx)
	}
	if own, _ := w.stored.Read(); !own.Quorums.hadQuorumAt(other.restoredAt()) {
		return false
	}
	w.ignored[other.ClusterID] = true
	w.log.Warn("a recovery of this cluster runs at another address; this node goes on, since it had a quorum when that was made",
		"address", address)
	return true
}

// storeMember keeps the file of this node's member up to date, and returns when to look again.
func (w *Watcher) storeMember(ctx context.Context) time.Duration {
	w.lock <- struct{}{}
	defer func() { <-w.lock }()
	if !w.checkMember(ctx) {
		return identityPoll
	}
	return slowPoll
}

// checkMember stores what this node's member says, and reports whether it has answered. The caller holds the lock.
func (w *Watcher) checkMember(ctx context.Context) bool {
	unbroken := w.hadQuorum
	w.hadQuorum = false
	if !fsutil.Exists(w.stored.Dir[0] + "/wal") {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, identityPoll)
	defer cancel()
	present, err := w.ask(ctx, localMember)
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
