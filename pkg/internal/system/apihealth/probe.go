package apihealth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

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
	status, err := p.ask(httptrace.WithClientTrace(ctx, trace))
	if err != nil && kept.Load() && ctx.Err() == nil {
		status, err = p.ask(ctx)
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

func (p *Prober) ask(ctx context.Context) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return 0, err
	}
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.CopyN(io.Discard, response.Body, 1<<16) // frees the connection for the next probe
	return response.StatusCode, nil
}

func (p *Prober) Close() { p.transport.CloseIdleConnections() }
