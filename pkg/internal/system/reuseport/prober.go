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
	// AnswerTimeout is a Prober's usual patience.
	AnswerTimeout = 3 * time.Second
	// maxAnswer bounds one answer, headers included.
	maxAnswer = 64 << 10
)

// Prober proves that one process is healthy, although others may answer on its port.
type Prober struct {
	// Patience is how long the process has to answer.
	Patience time.Duration

	url     string
	address netip.AddrPort
	pid     int
	cert    func() (*tls.Certificate, error)

	mu   sync.Mutex
	kept net.Conn
}

// NewProber asks process pid, or its descendants, for an https URL on IPv4 loopback.
// It offers the client certificate that cert gives, if any. cert may be nil.
func NewProber(healthURL string, pid int, cert func() (*tls.Certificate, error)) (*Prober, error) {
	address, ok := loopbackAddress(healthURL)
	if !ok {
		return nil, fmt.Errorf("health URL %q is not https on IPv4 loopback: use the form https://127.0.0.1:PORT/PATH", healthURL)
	}
	if pid <= 0 {
		return nil, fmt.Errorf("no process to ask for %s: its pid is %d", healthURL, pid)
	}
	return &Prober{Patience: AnswerTimeout, url: healthURL, address: address, pid: pid, cert: cert}, nil
}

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
		err := p.ask(ctx)
		if err == nil || p.kept != nil || ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	conn, err := reach(ctx, p.address, p.pid)
	if err != nil {
		return err
	}
	// The pid is the server's identity: its certificate is often self-signed.
	p.kept = tls.Client(conn, &tls.Config{InsecureSkipVerify: true, GetClientCertificate: p.clientCertificate})
	return p.ask(ctx)
}

// Close drops the kept connection.
func (p *Prober) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop()
}

func (p *Prober) drop() {
	if p.kept != nil {
		_ = p.kept.Close()
		p.kept = nil
	}
}

// clientCertificate falls back to none, since health endpoints are mostly open to anyone.
func (p *Prober) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if p.cert != nil {
		if cert, err := p.cert(); err == nil && cert != nil {
			return cert, nil
		}
	}
	return &tls.Certificate{}, nil
}

func (p *Prober) ask(ctx context.Context) error {
	answer, err := get(ctx, p.kept, p.url, p.Patience)
	if err != nil {
		p.drop()
		return fmt.Errorf("process %d did not answer %s: %w", p.pid, p.url, err)
	}
	// Only a new handshake can offer a renewed certificate.
	if answer.last || answer.code == http.StatusUnauthorized || answer.code == http.StatusForbidden {
		p.drop()
	}
	if answer.code != http.StatusOK {
		return fmt.Errorf("%s answered %d: %s", p.url, answer.code, Summary(answer.body))
	}
	return nil
}

type answer struct {
	code int
	body string
	// last means that the server closes the connection.
	last bool
}

func get(ctx context.Context, conn net.Conn, healthURL string, patience time.Duration) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, healthURL, nil)
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("User-Agent", "bootlet")
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return answer{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if err := request.Write(conn); err != nil {
		return answer{}, err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxAnswer)), request)
	if err != nil {
		return answer{}, err
	}
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, string(body), response.Close}, errors.Join(err, response.Body.Close())
}

// Summary shortens a health endpoint's answer to one line: its failed checks, or else its beginning.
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
