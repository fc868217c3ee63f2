package podnet

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// probesAtOnce bounds a round, so that its cost does not grow with the cluster.
	probesAtOnce = 32
	probeSize    = 100
	// A direct route must miss directAttempts pings in a row, each within probeTimeout, before the tunnel replaces it.
	probeTimeout, directAttempts = 500 * time.Millisecond, 3
	// A peer is tried again after a pause that doubles from firstPause up to longestPause.
	firstPause, longestPause = time.Second, 10 * time.Minute
)

// Prober finds out, for each node on this node's link, whether pods' packets reach it directly. Clouds drop packets with
// addresses that are not the sender's or the receiver's own, also on one link. The zero value is ready to use.
type Prober struct {
	mu       sync.Mutex
	tunneled map[netip.Prefix]bool
	// Only Probe uses this.
	schedules map[netip.Prefix]schedule
}

// schedule says when a peer is tried next.
type schedule struct {
	due   time.Time
	pause time.Duration
}

// probeResult says which ways a peer has answered.
type probeResult struct{ direct, tunnel bool }

// choice returns whether to use the tunnel. A peer that answers neither way says nothing: it may be down, or have no routes yet.
func (r probeResult) choice() (tunneled, known bool) { return !r.direct, r.direct || r.tunnel }

// Tunneled returns the value for Config.Tunneled.
func (p *Prober) Tunneled() map[netip.Prefix]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.tunneled)
}

// Probe tries the peers that are due, and calls changed if one must go another way. It returns the time until the next is due.
func (p *Prober) Probe(ctx context.Context, changed func()) time.Duration {
	peers, err := listPeers()
	own, ownErr := bridgeAddresses()
	if err != nil || ownErr != nil {
		return firstPause
	}
	peers = slices.DeleteFunc(peers, func(other peer) bool { return !other.onLink || !other.hasTunnel })
	p.keepOnly(peers)
	slices.SortStableFunc(peers, func(a, b peer) int { return p.schedules[a.pods].due.Compare(p.schedules[b.pods].due) })
	var probes sync.WaitGroup
	for _, other := range peers[:min(len(peers), probesAtOnce)] {
		last := p.schedules[other.pods]
		if time.Now().Before(last.due) {
			break
		}
		pause := min(max(2*last.pause, firstPause), longestPause)
		p.schedules[other.pods] = schedule{time.Now().Add(pause), pause}
		probes.Go(func() {
			if tunneled, known := probePeer(ctx, network{own: own}.ownRange(other.node).Masked(), other).choice(); known {
				p.mu.Lock()
				p.tunneled[other.pods] = tunneled
				p.mu.Unlock()
				if tunneled != other.tunneled {
					changed()
				}
			}
		})
	}
	probes.Wait()
	next := longestPause
	for _, s := range p.schedules {
		next = min(next, time.Until(s.due))
	}
	return max(next, probeTimeout)
}

// keepOnly forgets the peers that are gone, and makes new ones due.
func (p *Prober) keepOnly(peers []peer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	schedules, tunneled := map[netip.Prefix]schedule{}, map[netip.Prefix]bool{}
	for _, other := range peers {
		schedules[other.pods] = p.schedules[other.pods]
		if choice, known := p.tunneled[other.pods]; known {
			tunneled[other.pods] = choice
		}
	}
	p.schedules, p.tunneled = schedules, tunneled
}

// probePeer pings a peer through the tunnel, and then directly. An answer through the tunnel shows that the peer has its routes,
// so that silence after it is the link's.
func probePeer(ctx context.Context, own netip.Prefix, other peer) (result probeResult) {
	answers := func(e echo) bool {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		return e.send(ctx) == nil
	}
	throughTunnel := echo{from: tunnelAddress(own), to: tunnelAddress(other.pods), size: probeSize}
	direct := echo{from: gatewayOf(own), to: gatewayOf(other.pods), size: probeSize, onLinkOf: other.node}
	result.tunnel = answers(throughTunnel)
	for range directAttempts {
		if result.direct = answers(direct); result.direct || !result.tunnel {
			return result
		}
	}
	// The peer may have gone down meanwhile.
	return probeResult{tunnel: answers(throughTunnel)}
}
