package apiproxy

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

const (
	// dialHeadStart is how long a backend is dialled alone before the next is tried as well.
	dialHeadStart = time.Second
	// dialTimeout is short because a node that boots alone starts its own API server only after such waits.
	dialTimeout = 4 * time.Second
	// drainTimeout is how long one direction may go on after the other has broken.
	drainTimeout = 5 * time.Second
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// dialFirst tries backends in order and returns the first connection made. A slow dial is
// not given up for the next, so a distant server is still reached when the others are down.
func dialFirst(ctx context.Context, dial dialFunc, backends []string, headStart time.Duration) (net.Conn, string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		conn    net.Conn
		backend string
		err     error
	}
	outcomes, err := make(chan outcome), errors.New("no API server is known")
	for started, failed := 0, 0; failed < len(backends); {
		var slow <-chan time.Time
		if started < len(backends) {
			go func(backend string) {
				conn, err := dial(ctx, "tcp", backend)
				select {
				case outcomes <- outcome{conn, backend, err}:
				case <-ctx.Done():
					if err == nil {
						_ = conn.Close()
					}
				}
			}(backends[started])
			started, slow = started+1, time.After(headStart)
		}
		select {
		case o := <-outcomes:
			if o.err == nil {
				return o.conn, o.backend, nil
			}
			failed, err = failed+1, o.err
		case <-slow:
		case <-ctx.Done():
			return nil, "", ctx.Err()
		}
	}
	return nil, "", err
}

// link is a client's connection and the one made for it.
type link struct {
	client, server *net.TCPConn
	backend        string
}

// carry returns when both directions have ended.
func (l *link) carry() {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		pass(l.server, l.client)
	}()
	pass(l.client, l.server)
	<-sent
}

// pass needs no buffer: between TCP connections the kernel does the copying.
func pass(to, from *net.TCPConn) {
	_, err := io.Copy(to, from)
	_ = to.CloseWrite()
	if err != nil {
		// A server that has hung up on a request may have answered it first.
		deadline := time.Now().Add(drainTimeout)
		_, _ = to.SetDeadline(deadline), from.SetDeadline(deadline)
	}
}

// cut discards what is unsent, so that a server which comes back is not handed stale requests.
func (l *link) cut() {
	_ = l.server.SetLinger(0)
	_, _ = l.server.Close(), l.client.Close()
}
