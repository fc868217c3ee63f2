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
	// ticksPerProbe is how often in an interval a silent server is compared with the others.
	ticksPerProbe = 4
)

// Monitor probes API servers in the background, and records their health. It is safe for concurrent use.
type Monitor struct {
	loadTLS           func() (*tls.Config, error)
	changed           func()
	interval, timeout time.Duration

	mu       sync.Mutex
	backends map[string]*monitoredBackend
}

// monitoredBackend is the state of one backend's probe loop.
type monitoredBackend struct {
	probeHistory
	slowerThanPeer bool
	ended          <-chan struct{}
	stop           context.CancelFunc
}

// running reports whether the backend is still being probed.
func (w *monitoredBackend) running() bool {
	select {
	case <-w.ended:
		return false
	default:
		return true
	}
}

// NewMonitor returns a Monitor with no backends. It calls changed, from any goroutine, whenever a Health may
// have changed. changed must not block.
func NewMonitor(config *tls.Config, changed func()) *Monitor {
	return newMonitor(func() (*tls.Config, error) { return config.Clone(), nil }, changed)
}

func newMonitor(loadTLS func() (*tls.Config, error), changed func()) *Monitor {
	return &Monitor{
		loadTLS: loadTLS, changed: changed, interval: probeInterval, timeout: apihealth.Timeout, backends: map[string]*monitoredBackend{},
	}
}

// SetBackends makes backends, as host:port, the ones that are probed, and returns at once.
// Each is probed until a later call leaves it out, or the ctx of the call that added it ends.
func (m *Monitor) SetBackends(ctx context.Context, backends []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for backend, w := range m.backends {
		if !slices.Contains(backends, backend) || !w.running() {
			w.stop()
			delete(m.backends, backend)
		}
	}
	for _, backend := range backends {
		if m.backends[backend] == nil {
			ctx, stop := context.WithCancel(ctx)
			m.backends[backend] = &monitoredBackend{ended: ctx.Done(), stop: stop}
			go m.probeLoop(ctx, backend, m.backends[backend])
		}
	}
}

// Health returns a backend's last known health, or Unknown if it is not probed.
func (m *Monitor) Health(backend string) apihealth.Health { return m.histories()[backend].health }

// histories returns a copy of the history of each backend that is being probed.
func (m *Monitor) histories() probeHistories {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.historiesLocked()
}

func (m *Monitor) historiesLocked() probeHistories {
	rs := make(probeHistories, len(m.backends))
	for backend, w := range m.backends {
		if w.running() {
			rs[backend] = w.probeHistory
		}
	}
	return rs
}

// probeLoop probes one backend at each interval until ctx ends.
func (m *Monitor) probeLoop(ctx context.Context, backend string, w *monitoredBackend) {
	p := apihealth.NewProber(backend, m.loadTLS, m.timeout)
	defer p.Close()
	for ctx.Err() == nil {
		next := time.After(m.interval)
		m.probeOnce(ctx, backend, w, p)
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

// probeOnce sends one probe and records its result. While the probe waits, it marks the backend Unreachable if that is much slower than
// another. The wait is counted in ticks, so time in which this process did not run is not blamed on the server.
func (m *Monitor) probeOnce(ctx context.Context, backend string, w *monitoredBackend, p *apihealth.Prober) {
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
			m.updateBackend(backend, w, func() { w.probeHistory = w.withProbe(health, reason, time.Since(began), m.interval) })
			return
		case <-time.After(tick):
		}
		silence := fmt.Errorf("it gave no answer in %s", silent)
		if silent >= m.timeout {
			cancel(silence)
		}
		m.updateBackend(backend, w, func() {
			w.pendingFor = silent
			if !w.health.IsBad() && m.historiesLocked().slowerThanPeer(backend, m.interval) {
				w.health, w.reason = apihealth.Unreachable, silence
			}
		})
	}
}

// updateBackend applies change under the lock, and calls m.changed if the backend's health or its comparison
// with the others has changed.
func (m *Monitor) updateBackend(backend string, w *monitoredBackend, change func()) {
	m.mu.Lock()
	health, wasSlower := w.health, w.slowerThanPeer
	change()
	w.slowerThanPeer = m.historiesLocked().slowerThanPeer(backend, m.interval)
	changed := w.running() && (w.health != health || w.slowerThanPeer != wasSlower)
	m.mu.Unlock()
	if changed && m.changed != nil {
		m.changed()
	}
}
