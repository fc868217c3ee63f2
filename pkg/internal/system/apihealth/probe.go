// Package apihealth probes an API server's /readyz, and tells a server that is not ready from one that is unreachable.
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

// Health is the result of probing an API server.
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

// IsBad reports whether a probe has shown that the server cannot serve. Unknown is not bad.
func (h Health) IsBad() bool { return h == NotReady || h == Unreachable }

// readyPath leaves out the shutdown check: a server in its shutdown delay still serves, and the new server shares its port.
const readyPath = "/readyz?exclude=shutdown"

// Timeout is how long a probe may take. It is long, since a new TLS handshake costs an overloaded server more than a late answer.
const Timeout = 10 * time.Second

// onceDialTimeout is how long the function Probe waits for a connection.
const onceDialTimeout = 2 * time.Second

// credentialError means that this host could not load its TLS credentials, which says nothing about the server.
type credentialError struct{ error }

// Prober probes one API server repeatedly over a connection that it keeps open. It is not safe for concurrent use.
type Prober struct {
	url          string
	transport    *http.Transport
	unauthorized bool
}

// NewProber returns a Prober for the server at a host:port. It calls loadTLS for each new connection.
func NewProber(backend string, loadTLS func() (*tls.Config, error), dialTimeout time.Duration) *Prober {
	return &Prober{url: "https://" + backend + readyPath, transport: &http.Transport{
		DisableCompression: true,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			config, err := loadTLS()
			if err != nil {
				return nil, credentialError{err}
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
	case errors.As(err, new(credentialError)):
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

// Close closes the kept connection. The next probe opens a new one.
func (p *Prober) Close() { p.transport.CloseIdleConnections() }
