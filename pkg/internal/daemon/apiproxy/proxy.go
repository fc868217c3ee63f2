package apiproxy

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// acceptRetry is the pause after a failed accept, in which others may free descriptors.
const acceptRetry = 100 * time.Millisecond

// Run serves node.ProxyAddress until ctx ends. It fails only if it cannot listen there.
func Run(ctx context.Context, node nodestate.Node, log *slog.Logger) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", nodestate.ProxyAddress)
	if err != nil {
		return hint.Errorf("the API proxy cannot start: %w", err).Fix("stop whatever else listens on %s", nodestate.ProxyAddress)
	}
	servers := source{file: node.ServersFile()}
	newProxy(log, servers.read, func() (*tls.Config, error) {
		return probeTLS(node.Path(nodestate.CAFile), node.Path(nodestate.KubeletClientCert), time.Now())
	}).serve(ctx, listener)
	return nil
}

type proxy struct {
	read    func() (choice, error)
	monitor *Monitor
	changed wait.Trigger
	journal journal
	salt    string

	mu     sync.Mutex
	choice choice
	links  map[*link]struct{}
}

func newProxy(log *slog.Logger, read func() (choice, error), loadTLS func() (*tls.Config, error)) *proxy {
	changed := wait.NewTrigger()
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
	p.mu.Lock()
	c := p.choice
	p.mu.Unlock()
	dialer := net.Dialer{Timeout: dialTimeout}
	server, backend, err := dialFirst(ctx, dialer.DialContext, c.ranked(p.monitor.records(), p.salt), dialHeadStart)
	if err != nil {
		turnAway(client)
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

// turnAway ends a client's handshake with a TLS alert. client-go gives up on that at once, as on a refused connection.
// A reset or a close it would retry for 10 s, in which a starting kubelet mounts no volume, and so starts no API server.
func turnAway(client *net.TCPConn) {
	const alert, fatal, internalError = 21, 2, 80
	_ = client.SetDeadline(time.Now().Add(time.Second))
	_, _ = client.Write([]byte{alert, 3, 3, 0, 2, fatal, internalError})
	// Closing with its greeting unread would send a reset after all.
	_ = client.CloseWrite()
	_, _ = io.Copy(io.Discard, client)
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
