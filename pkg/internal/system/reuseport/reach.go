package reuseport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	maxDials     = 24
	dialTimeout  = 100 * time.Millisecond
	reachTimeout = 2 * time.Second
	// pauseStep grows the pause after each dial: a server that is well accepts at once.
	pauseStep = 2 * time.Millisecond
)

// deafError is of a process that listens on a port where no process accepts anything.
type deafError struct{ error }

// IsDeaf reports whether a Check failed because the port's clients get neither an answer nor a refusal.
func IsDeaf(err error) bool { return errors.As(err, new(deafError)) }

// reach returns a connection to address that pid, or a descendant, has accepted.
// Connections that nobody has accepted yet stay open while it dials more, so that
// a stopped sibling costs one pause, and a busy target still has the whole time.
func reach(ctx context.Context, address netip.AddrPort, pid int) (net.Conn, error) {
	deadline := time.Now().Add(reachTimeout)
	dialer := net.Dialer{Timeout: dialTimeout, LocalAddr: &net.TCPAddr{IP: probeSource().AsSlice()}}
	processes := familyOf(pid)
	waiting := map[uint16]net.Conn{}
	defer func() {
		for _, conn := range waiting {
			_ = conn.Close()
		}
	}()

	var dials, others int
	var dialErr error
	for {
		sockets, err := readPortSockets(address.Port())
		if err != nil {
			return nil, err
		}
		held, err := processes.sockets()
		if err != nil {
			return nil, err
		}
		for port, conn := range waiting {
			peer, accepted := sockets.accepted[port]
			if !accepted {
				continue
			}
			delete(waiting, port)
			if held[peer] {
				return conn, nil
			}
			others++
			_ = conn.Close()
		}
		// Dialling now would only fill the siblings' logs with broken handshakes.
		if dials == 0 && !slices.ContainsFunc(sockets.listening, func(socket inode) bool { return held[socket] }) {
			return nil, fmt.Errorf("process %d does not listen on port %d", pid, address.Port())
		}
		if time.Now().After(deadline) || dials == maxDials && len(waiting) == 0 {
			break
		}
		if dials < maxDials {
			dials++
			if conn, err := dialer.DialContext(ctx, "tcp4", address.String()); err != nil {
				dialErr = err
			} else {
				waiting[conn.LocalAddr().(*net.TCPAddr).AddrPort().Port()] = conn
			}
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("process %d has accepted no connection to %s: %w", pid, address, ctx.Err())
		case <-time.After(time.Duration(dials) * pauseStep):
		}
	}
	err := fmt.Errorf("process %d accepted none of %d connections to %s (other processes took %d, and nobody took %d)",
		pid, dials, address, others, len(waiting))
	if dialErr != nil {
		err = fmt.Errorf("%w: %w", err, dialErr)
	}
	if dials > 0 && others == 0 {
		err = deafError{err}
	}
	return nil, err
}
