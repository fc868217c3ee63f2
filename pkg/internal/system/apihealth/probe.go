package apihealth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/probe"
)

// Health is what probes have shown of an API server.
type Health int

const (
	// Unknown is a server that is not probed, or not yet.
	Unknown Health = iota
	Ready
	// NotReady is a server that answers, but not that it is ready.
	NotReady
	// Unreachable is a server that refuses connections or stays silent.
	Unreachable
)

func (h Health) String() string { return [...]string{"Unknown", "Ready", "NotReady", "Unreachable"}[h] }

func (h Health) IsBad() bool { return h == NotReady || h == Unreachable }

// A server in its shutdown delay still serves, and its successor shares its port.
const readyPath = "/readyz?exclude=shutdown"

// Timeout is long, since a new handshake costs an overloaded server more than a late answer does.
const Timeout = 10 * time.Second

// onceDialTimeout is what a dead host costs Probe.
const onceDialTimeout = 2 * time.Second

// cannotAskError is a fault of this host, which says nothing about the server.
type cannotAskError struct{ error }

// Prober asks one backend, one question at a time, over a kept connection.
type Prober struct {
	url          string
	transport    *http.Transport
	unauthorized bool
}

func NewProber(backend string, loadTLS func() (*tls.Config, error), dialTimeout time.Duration) *Prober {
	return &Prober{url: "https://" + backend + readyPath, transport: &http.Transport{
		DisableCompression: true,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			config, err := loadTLS()
			if err != nil {
				return nil, cannotAskError{err}
			}
			// With HTTP/1.1 a probe that is given up takes its connection with it.
			config.NextProtos = []string{"http/1.1"}
			dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config}
			return dialer.DialContext(ctx, network, address)
		},
	}}
}

// Probe asks the API server at a host:port once. It returns its health and, unless that is Ready, the reason.
func Probe(ctx context.Context, backend string, config *tls.Config) (Health, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	p := NewProber(backend, func() (*tls.Config, error) { return config.Clone(), nil }, onceDialTimeout)
	defer p.Close()
	return p.Probe(ctx)
}

// Probe returns the server's health and, unless that is Ready, the reason.
func (p *Prober) Probe(ctx context.Context) (Health, error) {
	var kept atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { kept.Store(info.Reused) }}
	status, err := p.getStatus(httptrace.WithClientTrace(ctx, trace))
	if err != nil && kept.Load() && ctx.Err() == nil {
		status, err = p.getStatus(ctx)
	}
	// The certificate that the connection was made with may have expired since.
	if status == http.StatusUnauthorized && !p.unauthorized {
		p.Close()
	}
	p.unauthorized = status == http.StatusUnauthorized
	switch {
	case errors.As(err, new(cannotAskError)):
		return Unknown, err
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return NotReady, err
	case err != nil:
		return Unreachable, err
	case status == http.StatusOK, status == http.StatusUnauthorized:
		return Ready, nil
	default:
		return NotReady, fmt.Errorf("/readyz answers %d %s", status, http.StatusText(status))
	}
}

// getStatus requests /readyz once. The status code decides alone, so a body that breaks off is no error.
func (p *Prober) getStatus(ctx context.Context) (int, error) {
	status, _, err := probe.Get(ctx, p.transport, p.url)
	if status != 0 {
		return status, nil
	}
	return 0, err
}

func (p *Prober) Close() { p.transport.CloseIdleConnections() }
