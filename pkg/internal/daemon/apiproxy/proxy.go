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

const (
	// acceptRetry is the pause after a failed accept, in which other connections may free file descriptors.
	acceptRetry = 100 * time.Millisecond
	// refusingTicks is how often in a probe interval a proxy that refuses its clients checks whether it still must.
	refusingTicks = 10
)

// Run serves nodestate.ProxyAddress until ctx ends. It fails only if it cannot listen there.
func Run(ctx context.Context, node nodestate.Node, log *slog.Logger) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", nodestate.ProxyAddress)
	if err != nil {
		return hint.Errorf("the API proxy cannot start: %w", err).Fix("stop whatever else listens on %s", nodestate.ProxyAddress)
	}
	servers := backendReader{file: node.ServersFile()}
	p := newProxy(log, servers.readBackends, func() (*tls.Config, error) {
		return probeTLS(node.Path(nodestate.CAFile), node.Path(nodestate.KubeletClientCert), time.Now())
	})
	p.etcdIsDown = func(ctx context.Context) bool { return ownEtcdIsDown(ctx, node) }
	p.serve(ctx, listener)
	return nil
}

type proxy struct {
	readBackends func() (backendSet, error)
	etcdIsDown   func(context.Context) bool
	monitor      *Monitor
	changed      wait.Trigger
	changes      changeLogger
	salt         string

	mu       sync.Mutex
	backends backendSet
	conns    map[*proxiedConn]struct{}
	// refusing says that no client is forwarded for now.
	refusing bool
}

func newProxy(log *slog.Logger, read func() (backendSet, error), loadTLS func() (*tls.Config, error)) *proxy {
	changed := wait.NewTrigger()
	return &proxy{
		readBackends: read, monitor: newMonitor(loadTLS, changed.Raise), changed: changed,
		changes: changeLogger{log: log}, salt: rand.Text(), conns: map[*proxiedConn]struct{}{},
		etcdIsDown: func(context.Context) bool { return false },
	}
}

// serve accepts clients until ctx ends, and returns once their connections are closed.
func (p *proxy) serve(ctx context.Context, listener net.Listener) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })

	p.syncBackends(ctx) // the first client needs the list of backends
	running.Go(func() { p.changed.Loop(ctx, p.syncBackends) })
	for failing := false; ; {
		client, err := listener.Accept()
		switch {
		case err == nil:
			running.Go(func() { p.handleClient(ctx, client.(*net.TCPConn)) })
		case errors.Is(err, net.ErrClosed):
			return
		default:
			if !failing {
				p.changes.log.Warn("cannot accept connections for now", "error", err)
			}
			time.Sleep(acceptRetry)
		}
		failing = err != nil
	}
}

// handleClient connects a client to the best backend that accepts, and forwards its data until either side closes.
func (p *proxy) handleClient(ctx context.Context, client *net.TCPConn) {
	defer func() { _ = client.Close() }()
	p.mu.Lock()
	c, refusing := p.backends, p.refusing
	p.mu.Unlock()
	if refusing {
		rejectTLS(client)
		return
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	server, backend, err := dialFirst(ctx, dialer.DialContext, c.ranked(p.monitor.histories(), p.salt), dialHeadStart)
	if err != nil {
		rejectTLS(client)
		return
	}
	defer func() { _ = server.Close() }()
	l := &proxiedConn{client: client, server: server.(*net.TCPConn), backend: backend}
	defer context.AfterFunc(ctx, l.abort)()

	p.mu.Lock()
	p.conns[l] = struct{}{}
	p.mu.Unlock()
	l.forward()
	p.mu.Lock()
	delete(p.conns, l)
	p.mu.Unlock()
}

// rejectTLS ends a client's handshake with a TLS alert. client-go gives up on that at once, as on a refused connection. It would
// retry a reset or a close for 10 s, in which a starting kubelet mounts no volume, and so starts no API server.
func rejectTLS(client *net.TCPConn) {
	const alert, fatal, internalError = 21, 2, 80
	_ = client.SetDeadline(time.Now().Add(time.Second))
	_, _ = client.Write([]byte{alert, 3, 3, 0, 2, fatal, internalError})
	// Closing with the ClientHello unread would send a reset.
	_ = client.CloseWrite()
	_, _ = io.Copy(io.Discard, client)
}

// syncBackends rereads the list of servers, closes the connections to lost ones, and updates which are probed.
// It returns the time until its next run.
func (p *proxy) syncBackends(ctx context.Context) time.Duration {
	c, err := p.readBackends()
	rs, etcdIsDown := p.monitor.histories(), p.etcdIsDown(ctx)

	p.mu.Lock()
	if err == nil {
		p.backends = c
	}
	c = p.backends
	// An API server with no working etcd lets each request hang for up to a minute. A kubelet that waits for such requests starts no
	// pod, and so not the etcd member that the server lacks. One that is refused goes on at once.
	refusing := etcdIsDown && !c.hasReady(rs)
	p.refusing = refusing
	// A lone backend is probed only to learn whether it works without that member, or can take over from one that has left the list.
	mustChoose, cut := len(c.backends) > 1 || etcdIsDown, map[string]int{}
	for l := range p.conns {
		if refusing || c.shouldDisconnect(l.backend, rs, p.monitor.interval) {
			l.abort()
			delete(p.conns, l)
			cut[l.backend]++
		} else if !slices.Contains(c.backends, l.backend) {
			mustChoose = true
		}
	}
	p.mu.Unlock()

	if mustChoose {
		p.monitor.SetBackends(ctx, c.backends)
	} else {
		p.monitor.SetBackends(ctx, nil)
	}
	p.changes.logChanges(c, err, rs, cut)
	p.changes.logRefusing(refusing)
	if refusing {
		return p.monitor.interval / refusingTicks
	}
	return p.monitor.interval
}
