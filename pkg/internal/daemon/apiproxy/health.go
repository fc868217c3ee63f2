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
	// graceProbes is for how many probe intervals a server may fail beside a prompt sibling.
	graceProbes = 3
	// slownessFactor stretches that grace by the time that the sibling itself takes to answer.
	slownessFactor = 3
	// remembered is enough answers that the one or two which an etcd election delays do not count.
	remembered = 5
	// never is how long a failed probe took to find a server ready.
	never = time.Duration(math.MaxInt64)
)

// record is the recent past of one backend.
type record struct {
	health apihealth.Health
	// reason is why it is not Ready.
	reason error
	// answers are how long the last probes took to find it ready, the newest last.
	answers []time.Duration
	// failing is the time spent on failed probes since it was last ready.
	failing time.Duration
	// silent is how long the probe in flight has waited.
	silent time.Duration
}

// after adds a finished probe.
func (r record) after(health apihealth.Health, reason error, took, interval time.Duration) record {
	next := record{health: health, reason: reason}
	if health != apihealth.Ready {
		next.failing, took = r.failing+max(r.silent, interval), never
	}
	next.answers = slices.Concat(r.answers[max(0, len(r.answers)-remembered+1):], []time.Duration{took})
	return next
}

// slowness is how long the backend takes to answer, usually or just now. It is never for one that mostly fails.
func (r record) slowness() time.Duration {
	if r.health != apihealth.Ready {
		return never
	}
	median := slices.Sorted(slices.Values(r.answers))[len(r.answers)/2]
	return max(median, r.answers[len(r.answers)-1], r.silent)
}

// records are by backend. One that is absent is Unknown.
type records map[string]record

// outdone reports whether a backend has gone without a ready answer for much longer than a sibling needs
// for one. Since the measure is relative, servers that are all slow, or all failing, outdo none.
func (rs records) outdone(backend string, interval time.Duration) bool {
	waited := rs[backend].failing + rs[backend].silent
	for name, sibling := range rs {
		if slowness := sibling.slowness(); name != backend && slowness != never && waited >= graceProbes*interval+slownessFactor*slowness {
			return true
		}
	}
	return false
}

// abandons reports whether the connections to a backend are to be closed, so that their clients move.
func (c choice) abandons(backend string, rs records, interval time.Duration) bool {
	if !slices.Contains(c.backends, backend) {
		return slices.ContainsFunc(c.backends, func(other string) bool { return rs[other].health == apihealth.Ready })
	}
	return rs[backend].health.IsBad() && rs.outdone(backend, interval)
}

// ranked lists every backend, the best first. Each salt gives equals an order of its own,
// in which two backends keep their places whichever others come and go.
func (c choice) ranked(rs records, salt string) []string {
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
