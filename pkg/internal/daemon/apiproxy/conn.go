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
	// drainTimeout is how long one direction may continue after the other has broken.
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

// proxiedConn pairs a client's connection with the connection to its API server.
type proxiedConn struct {
	client, server *net.TCPConn
	backend        string
}

// forward copies data in both directions, and returns when both have ended.
func (l *proxiedConn) forward() {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		copyAndHalfClose(l.server, l.client)
	}()
	copyAndHalfClose(l.client, l.server)
	<-sent
}

// copyAndHalfClose copies one direction, then closes it for writing. It needs no buffer, since between TCP
// connections the kernel does the copying.
func copyAndHalfClose(to, from *net.TCPConn) {
	_, err := io.Copy(to, from)
	_ = to.CloseWrite()
	if err != nil {
		// A server may answer a request and then close early, so the other direction gets time to deliver that answer.
		deadline := time.Now().Add(drainTimeout)
		_, _ = to.SetDeadline(deadline), from.SetDeadline(deadline)
	}
}

// abort closes both connections and discards unsent data, so that a server which comes back receives no stale requests.
func (l *proxiedConn) abort() {
	_ = l.server.SetLinger(0)
	_, _ = l.server.Close(), l.client.Close()
}
