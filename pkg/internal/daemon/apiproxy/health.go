package apiproxy

import (
	"bytes"
	"crypto/sha256"
	"math"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/system/apihealth"
)

const (
	// graceProbes is for how many probe intervals a server may fail while another answers promptly.
	graceProbes = 3
	// latencyFactor times the other server's latency is added to that grace.
	latencyFactor = 3
	// latencyHistory is how many latencies are kept: enough that the median ignores the one or two that an etcd election delays.
	latencyHistory = 5
	// neverReady is the latency recorded for a failed probe.
	neverReady = time.Duration(math.MaxInt64)
)

// probeHistory holds the results of the recent probes of one backend.
type probeHistory struct {
	health apihealth.Health
	// reason is why it is not Ready.
	reason error
	// latencies are those of the last probes, the newest last.
	latencies []time.Duration
	// failingFor is the time spent on failed probes since it was last ready.
	failingFor time.Duration
	// pendingFor is how long the probe in flight has waited.
	pendingFor time.Duration
}

// withProbe returns the history with a finished probe added.
func (r probeHistory) withProbe(health apihealth.Health, reason error, took, interval time.Duration) probeHistory {
	next := probeHistory{health: health, reason: reason}
	if health != apihealth.Ready {
		next.failingFor, took = r.failingFor+max(r.pendingFor, interval), neverReady
	}
	next.latencies = slices.Concat(r.latencies[max(0, len(r.latencies)-latencyHistory+1):], []time.Duration{took})
	return next
}

// latency returns the longest of the backend's median latency, its last one, and the wait of the probe in
// flight. It is neverReady for a backend that is not ready or mostly fails.
func (r probeHistory) latency() time.Duration {
	if r.health != apihealth.Ready {
		return neverReady
	}
	median := slices.Sorted(slices.Values(r.latencies))[len(r.latencies)/2]
	return max(median, r.latencies[len(r.latencies)-1], r.pendingFor)
}

// probeHistories maps each backend to its history. A backend that is absent has Unknown health.
type probeHistories map[string]probeHistory

// slowerThanPeer reports whether a backend has gone without a ready answer for much longer than another backend needs for
// one. The measure is relative, so it is false for every backend when all are slow or all are failing.
func (rs probeHistories) slowerThanPeer(backend string, interval time.Duration) bool {
	waited := rs[backend].failingFor + rs[backend].pendingFor
	for name, peer := range rs {
		if latency := peer.latency(); name != backend && latency != neverReady && waited >= graceProbes*interval+latencyFactor*latency {
			return true
		}
	}
	return false
}

// shouldDisconnect reports whether to close the connections to a backend, so that their clients reconnect to another. That
// is so if the backend has left the list or is unhealthy, and only while another one can serve them.
func (c backendSet) shouldDisconnect(backend string, rs probeHistories, interval time.Duration) bool {
	if !slices.Contains(c.backends, backend) {
		return c.hasReady(rs)
	}
	return rs[backend].health.IsBad() && rs.slowerThanPeer(backend, interval)
}

func (c backendSet) hasReady(rs probeHistories) bool {
	return slices.ContainsFunc(c.backends, func(backend string) bool { return rs[backend].health == apihealth.Ready })
}

// ranked lists every backend, the healthiest first. Equally healthy ones are ordered by a hash with salt, which
// spreads the nodes over the servers and keeps the order stable when other backends come and go.
func (c backendSet) ranked(rs probeHistories, salt string) []string {
	bestFirst := []apihealth.Health{apihealth.Ready, apihealth.Unknown, apihealth.NotReady, apihealth.Unreachable}
	key := func(backend string) []byte {
		health := slices.Index(bestFirst, rs[backend].health)
		if backend == c.preferred {
			return []byte{byte(health)}
		}
		lot := sha256.Sum256([]byte(salt + backend))
		return append([]byte{byte(health)}, lot[:]...)
	}
	return slices.SortedFunc(slices.Values(c.backends), func(a, b string) int { return bytes.Compare(key(a), key(b)) })
}
