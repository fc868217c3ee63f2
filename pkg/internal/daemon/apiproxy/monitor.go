package apiproxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/system/apihealth"
)

const (
	probeInterval = time.Second
	// ticksPerProbe is how often in an interval a silent server is compared with its siblings.
	ticksPerProbe = 4
)

// Monitor follows the health of API servers. It is safe for concurrent use.
type Monitor struct {
	loadTLS           func() (*tls.Config, error)
	changed           func()
	interval, timeout time.Duration

	mu      sync.Mutex
	watches map[string]*watch
}

type watch struct {
	record
	outdone bool
	ended   <-chan struct{}
	stop    context.CancelFunc
}

func (w *watch) running() bool {
	select {
	case <-w.ended:
		return false
	default:
		return true
	}
}

// NewMonitor returns a Monitor that follows nothing yet. It calls changed, from any goroutine,
// whenever a Health may have changed. changed must not block.
func NewMonitor(config *tls.Config, changed func()) *Monitor {
	return newMonitor(func() (*tls.Config, error) { return config.Clone(), nil }, changed)
}

func newMonitor(loadTLS func() (*tls.Config, error), changed func()) *Monitor {
	return &Monitor{loadTLS: loadTLS, changed: changed, interval: probeInterval, timeout: apihealth.Timeout, watches: map[string]*watch{}}
}

// Follow makes backends, as host:port, the ones that are probed, and returns at once.
// Each is probed until a later call leaves it out, or the ctx of the call that added it ends.
func (m *Monitor) Follow(ctx context.Context, backends []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for backend, w := range m.watches {
		if !slices.Contains(backends, backend) || !w.running() {
			w.stop()
			delete(m.watches, backend)
		}
	}
	for _, backend := range backends {
		if m.watches[backend] == nil {
			ctx, stop := context.WithCancel(ctx)
			m.watches[backend] = &watch{ended: ctx.Done(), stop: stop}
			go m.follow(ctx, backend, m.watches[backend])
		}
	}
}

// Health is Unknown for a backend that is not followed.
func (m *Monitor) Health(backend string) apihealth.Health { return m.records()[backend].health }

func (m *Monitor) records() records {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.recordsLocked()
}

func (m *Monitor) recordsLocked() records {
	rs := make(records, len(m.watches))
	for backend, w := range m.watches {
		if w.running() {
			rs[backend] = w.record
		}
	}
	return rs
}

func (m *Monitor) follow(ctx context.Context, backend string, w *watch) {
	p := apihealth.NewProber(backend, m.loadTLS, m.timeout)
	defer p.Close()
	for ctx.Err() == nil {
		next := time.After(m.interval)
		m.probe(ctx, backend, w, p)
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

// probe counts silence in ticks, not by the clock: time in which this process did not run is not the server's fault.
func (m *Monitor) probe(ctx context.Context, backend string, w *watch, p *apihealth.Prober) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var health apihealth.Health
	var reason error
	began, done := time.Now(), make(chan struct{})
	go func() {
		defer close(done)
		health, reason = p.Probe(ctx)
	}()
	tick := m.interval / ticksPerProbe
	for silent := tick; ; silent += tick {
		select {
		case <-done:
			m.update(backend, w, func() { w.record = w.after(health, reason, time.Since(began), m.interval) })
			return
		case <-time.After(tick):
		}
		silence := fmt.Errorf("it gave no answer in %s", silent)
		if silent >= m.timeout {
			cancel(silence)
		}
		m.update(backend, w, func() {
			w.silent = silent
			if !w.health.IsBad() && m.recordsLocked().outdone(backend, m.interval) {
				w.health, w.reason = apihealth.Unreachable, silence
			}
		})
	}
}

func (m *Monitor) update(backend string, w *watch, change func()) {
	m.mu.Lock()
	health, outdone := w.health, w.outdone
	change()
	w.outdone = m.recordsLocked().outdone(backend, m.interval)
	changed := w.running() && (w.health != health || w.outdone != outdone)
	m.mu.Unlock()
	if changed && m.changed != nil {
		m.changed()
	}
}
