package standdown

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/apiproxy"
	"github.com/bootlet/bootlet/pkg/internal/disk"
	"github.com/bootlet/bootlet/pkg/internal/statefile"
	"github.com/bootlet/bootlet/pkg/internal/wake"
)

const (
	// Servers are asked quickly after the agent starts, when the network may be late and the old cluster is about to form.
	quickPoll = time.Second
	quickFor  = 30 * time.Second
	slowPoll  = 30 * time.Second
	// identityPoll is how soon the identity of a new member is stored.
	identityPoll = 3 * time.Second
)

// Watcher looks for a recovered cluster that has replaced this node's.
type Watcher struct {
	log       *slog.Logger
	announced chan string

	stored  statefile.File[identity]
	ask     func(ctx context.Context, address string) (identity, error)
	servers func() []string
}

// NewWatcher returns a Watcher for the node that has these addresses.
func NewWatcher(addresses []string, log *slog.Logger) *Watcher {
	return &Watcher{
		log: log, announced: make(chan string), stored: identityFile(), ask: askIdentity,
		servers: func() []string { return otherServers(addresses) },
	}
}

// otherServers lists the control-plane nodes that this node knows, without itself.
func otherServers(own []string) []string {
	servers, _ := apiproxy.File().Read() // without a list, an announcement still arrives
	return slices.DeleteFunc(servers.Addresses, func(address string) bool { return slices.Contains(own, address) })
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
	running.Go(func() { wake.New().Loop(ctx, w.storeIdentity) })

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
func (w *Watcher) isReplacedBy(ctx context.Context, address string) bool {
	own, err := w.stored.Read()
	if err != nil {
		return false
	}
	other, err := w.ask(ctx, address)
	return err == nil && other.replaces(own)
}

// storeIdentity keeps the file of this node's member up to date, and returns when to look again.
func (w *Watcher) storeIdentity(ctx context.Context) time.Duration {
	if !disk.Exists(w.stored.Dir[0] + "/wal") {
		return identityPoll
	}
	present, err := w.ask(ctx, "127.0.0.1")
	if err != nil {
		return identityPoll
	}
	if stored, _ := w.stored.Read(); present.outdates(stored) {
		if err := w.stored.Write(present); err != nil {
			w.log.Warn("could not store the identity of this node's etcd member", "error", err)
		}
	}
	return slowPoll
}
