package apiproxy

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/wake"
)

const (
	// acceptRetry is the pause after a failed accept, in which others may free descriptors.
	acceptRetry = 100 * time.Millisecond
	redialPause = 100 * time.Millisecond
	holdLimit   = 2 * time.Second
)

// Run serves node.ProxyAddress until ctx ends. It fails only if it cannot listen there.
func Run(ctx context.Context, log *slog.Logger) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", node.ProxyAddress)
	if err != nil {
		return fmt.Errorf("the API proxy cannot start: %w\nstop whatever else listens on %s", err, node.ProxyAddress)
	}
	servers := source{file: File()}
	newProxy(log, servers.read, func() (*tls.Config, error) {
		return probeTLS(node.CAFile, node.KubeletClientCert, time.Now())
	}).serve(ctx, listener)
	return nil
}

type proxy struct {
	read    func() (choice, error)
	monitor *Monitor
	changed wake.Signal
	journal journal
	salt    string

	mu     sync.Mutex
	choice choice
	links  map[*link]struct{}
}

func newProxy(log *slog.Logger, read func() (choice, error), loadTLS func() (*tls.Config, error)) *proxy {
	changed := wake.New()
	return &proxy{
		read: read, monitor: newMonitor(loadTLS, changed.Raise), changed: changed,
		journal: journal{log: log}, salt: rand.Text(), links: map[*link]struct{}{},
	}
}

func (p *proxy) serve(ctx context.Context, listener net.Listener) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })

	p.steer(ctx) // the first client must find the list read
	running.Go(func() { p.changed.Loop(ctx, p.steer) })
	for failing := false; ; {
		client, err := listener.Accept()
		switch {
		case err == nil:
			running.Go(func() { p.connect(ctx, client.(*net.TCPConn)) })
		case errors.Is(err, net.ErrClosed):
			return
		default:
			if !failing {
				p.journal.log.Warn("cannot accept connections for now", "error", err)
			}
			time.Sleep(acceptRetry)
		}
		failing = err != nil
	}
}

func (p *proxy) connect(ctx context.Context, client *net.TCPConn) {
	defer func() { _ = client.Close() }()
	server, backend, err := p.dial(ctx)
	if err != nil {
		// A reset, unlike an orderly close, tells the client that nobody heard it.
		_ = client.SetLinger(0)
		return
	}
	defer func() { _ = server.Close() }()
	l := &link{client: client, server: server.(*net.TCPConn), backend: backend}
	defer context.AfterFunc(ctx, l.cut)()

	p.mu.Lock()
	p.links[l] = struct{}{}
	p.mu.Unlock()
	l.carry()
	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

// dial holds a client for a moment while no server listens: one that is turned away backs off for far longer than a server needs to start.
func (p *proxy) dial(ctx context.Context) (server net.Conn, backend string, err error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	for began := time.Now(); ; time.Sleep(redialPause) {
		p.mu.Lock()
		c := p.choice
		p.mu.Unlock()
		server, backend, err = dialFirst(ctx, dialer.DialContext, c.ranked(p.monitor.records(), p.salt), dialHeadStart)
		if err == nil || ctx.Err() != nil || time.Since(began) >= holdLimit {
			return server, backend, err
		}
	}
}

// steer takes up the list of servers, and moves clients off those that are lost.
func (p *proxy) steer(ctx context.Context) time.Duration {
	c, err := p.read()
	rs := p.monitor.records()

	p.mu.Lock()
	if err == nil {
		p.choice = c
	}
	c = p.choice
	// A lone backend is probed only to learn whether it can take over from one that has left the list.
	mustChoose, cut := len(c.backends) > 1, map[string]int{}
	for l := range p.links {
		if c.abandons(l.backend, rs, p.monitor.interval) {
			l.cut()
			delete(p.links, l)
			cut[l.backend]++
		} else if !slices.Contains(c.backends, l.backend) {
			mustChoose = true
		}
	}
	p.mu.Unlock()

	if mustChoose {
		p.monitor.Follow(ctx, c.backends)
	} else {
		p.monitor.Follow(ctx, nil)
	}
	p.journal.note(c, err, rs, cut)
	return p.monitor.interval
}
