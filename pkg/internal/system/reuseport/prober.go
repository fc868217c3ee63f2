package reuseport

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// AnswerTimeout is the default time that a process has to answer a Prober.
	AnswerTimeout = 3 * time.Second
	// maxAnswer bounds one answer, headers included.
	maxAnswer = 64 << 10
)

// Prober checks the health of one process, although others may listen on its port.
type Prober struct {
	// Timeout is how long the process has to answer.
	Timeout time.Duration
	// Slowdown multiplies the times in which the process is reached, for a slow machine.
	Slowdown int

	url     string
	address netip.AddrPort
	pid     int
	cert    func() (*tls.Certificate, error)

	mu   sync.Mutex
	kept net.Conn
}

// NewProber returns a Prober that requests an https URL on IPv4 loopback from process pid, or its descendants.
// It presents the client certificate that cert returns, if any. cert may be nil.
func NewProber(healthURL string, pid int, cert func() (*tls.Certificate, error)) (*Prober, error) {
	address, ok := loopbackAddress(healthURL)
	if !ok {
		return nil, fmt.Errorf("health URL %q is not https on IPv4 loopback: use the form https://127.0.0.1:PORT/PATH", healthURL)
	}
	if pid <= 0 {
		return nil, fmt.Errorf("no process to ask for %s: its pid is %d", healthURL, pid)
	}
	return &Prober{Timeout: AnswerTimeout, Slowdown: 1, url: healthURL, address: address, pid: pid, cert: cert}, nil
}

// loopbackAddress returns a URL's address, and whether the URL is https on IPv4 loopback.
func loopbackAddress(healthURL string) (netip.AddrPort, bool) {
	parsed, err := url.Parse(healthURL)
	if err != nil || parsed.Scheme != "https" {
		return netip.AddrPort{}, false
	}
	host, port := parsed.Hostname(), parsed.Port()
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if port == "" {
		port = "443"
	}
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	return address, err == nil && address.Addr().Is4() && address.Addr().IsLoopback()
}

// Check returns nil if the process itself answers 200. It takes up to 2 s to reach the
// process, which then has to answer. The connection is kept for the next Check.
func (p *Prober) Check(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept != nil {
		// A server may close an idle connection, which says nothing about its health.
		err := p.checkKeptConn(ctx)
		if err == nil || p.kept != nil || ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	conn, err := dialProcess(ctx, p.address, p.pid, p.Slowdown)
	if err != nil {
		return err
	}
	// The pid is the server's identity: its certificate is often self-signed.
	p.kept = tls.Client(conn, &tls.Config{InsecureSkipVerify: true, GetClientCertificate: p.clientCertificate})
	return p.checkKeptConn(ctx)
}

// Close drops the kept connection.
func (p *Prober) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeKeptConn()
}

func (p *Prober) closeKeptConn() {
	if p.kept != nil {
		_ = p.kept.Close()
		p.kept = nil
	}
}

// clientCertificate returns the certificate to present. It falls back to none, since most health endpoints are open to anyone.
func (p *Prober) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if p.cert != nil {
		if cert, err := p.cert(); err == nil && cert != nil {
			return cert, nil
		}
	}
	return &tls.Certificate{}, nil
}

// checkKeptConn requests the health URL on the kept connection, and closes that if it cannot be used again.
func (p *Prober) checkKeptConn(ctx context.Context) error {
	answer, err := get(ctx, p.kept, p.url, p.Timeout)
	if err != nil {
		p.closeKeptConn()
		return fmt.Errorf("process %d did not answer %s: %w", p.pid, p.url, err)
	}
	// Only a new handshake can present a renewed certificate.
	if answer.last || answer.code == http.StatusUnauthorized || answer.code == http.StatusForbidden {
		p.closeKeptConn()
	}
	if answer.code != http.StatusOK {
		return fmt.Errorf("%s answered %d: %s", p.url, answer.code, Summary(answer.body))
	}
	return nil
}

type healthResponse struct {
	code int
	body string
	// last means that the server closes the connection.
	last bool
}

// get sends one HTTP request on conn. An http.Transport is of no use here, since it may redial and reach another process.
func get(ctx context.Context, conn net.Conn, healthURL string, timeout time.Duration) (healthResponse, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, healthURL, nil)
	if err != nil {
		return healthResponse{}, err
	}
	request.Header.Set("User-Agent", "bootlet")
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return healthResponse{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if err := request.Write(conn); err != nil {
		return healthResponse{}, err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxAnswer)), request)
	if err != nil {
		return healthResponse{}, err
	}
	body, err := io.ReadAll(response.Body)
	return healthResponse{response.StatusCode, string(body), response.Close}, errors.Join(err, response.Body.Close())
}

// Summary shortens a health endpoint's response to one line: its failed checks, or else its beginning.
func Summary(body string) string {
	var failed []string
	for line := range strings.Lines(body) {
		if strings.HasPrefix(line, "[-]") {
			failed = append(failed, strings.TrimSpace(line))
		}
	}
	if len(failed) > 0 {
		body = strings.Join(failed, "; ")
	}
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(body), " "))
}
