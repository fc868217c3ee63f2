package apiproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/system/apihealth"
)

func TestProbe(t *testing.T) {
	ca := newAuthority(t)
	server := newAPIServer(t, ca)
	p := apihealth.NewProber(server.address, func() (*tls.Config, error) { return trust(ca), nil }, waitTimeout)
	defer p.Close()
	for i, step := range []struct {
		status, connections int32
		want                apihealth.Health
	}{
		{200, 1, apihealth.Ready}, {500, 1, apihealth.NotReady}, {403, 1, apihealth.NotReady}, {hangUpOnce, 2, apihealth.Ready},
		// The first 401 is worth one new handshake, with a certificate read afresh.
		{401, 2, apihealth.Ready}, {401, 3, apihealth.Ready}, {401, 3, apihealth.Ready},
	} {
		server.status.Store(step.status)
		got, reason := p.Probe(t.Context())
		if got != step.want || (reason == nil) != (got == apihealth.Ready) || server.connections.Load() != step.connections {
			t.Fatalf("step %d: %s (%v) after %d connections", i, got, reason, server.connections.Load())
		}
	}
	for want, loadErr := range map[apihealth.Health]error{apihealth.NotReady: nil, apihealth.Unknown: errors.New("no CA")} {
		load := func() (*tls.Config, error) { return trust(newAuthority(t)), loadErr }
		if got, reason := apihealth.NewProber(server.address, load, waitTimeout).Probe(t.Context()); got != want {
			t.Errorf("%s (%v), not %s", got, reason, want)
		}
	}
	server.Close()
	if got, _ := p.Probe(t.Context()); got != apihealth.Unreachable {
		t.Errorf("a stopped server is %s", got)
	}
}

func TestMonitorProbesItsBackends(t *testing.T) {
	ca := newAuthority(t)
	a, b := newAPIServer(t, ca), newAPIServer(t, ca)
	var changes atomic.Int32
	m := NewMonitor(trust(ca), func() { changes.Add(1) })
	m.interval, m.timeout = 10*time.Millisecond, time.Hour
	becomes := func(s *apiServer, want apihealth.Health) {
		t.Helper()
		eventually(t, want.String(), func() bool { return m.Health(s.address) == want })
	}

	term, end := context.WithCancel(t.Context())
	defer end()
	m.SetBackends(term, []string{a.address, b.address})
	becomes(a, apihealth.Ready)
	eventually(t, "a notice", func() bool { return changes.Load() > 0 })
	a.status.Store(http.StatusInternalServerError)
	becomes(a, apihealth.NotReady)
	a.status.Store(http.StatusOK)
	becomes(a, apihealth.Ready)
	a.status.Store(staySilent)
	becomes(a, apihealth.Unreachable)

	m.SetBackends(term, []string{b.address})
	becomes(a, apihealth.Unknown)
	end()
	becomes(b, apihealth.Unknown)
	m.SetBackends(t.Context(), []string{b.address})
	becomes(b, apihealth.Ready)
}

func TestALoneSilentServerTimesOut(t *testing.T) {
	m := NewMonitor(trust(newAuthority(t)), nil)
	m.interval, m.timeout = 10*time.Millisecond, 50*time.Millisecond
	silent := listen(t).Addr().String()
	m.SetBackends(t.Context(), []string{silent})
	eventually(t, "Unreachable", func() bool { return m.Health(silent) == apihealth.Unreachable })
}
