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
	maxDials           = 24
	dialTimeout        = 100 * time.Millisecond
	dialProcessTimeout = 2 * time.Second
	// pauseStep is added to the pause after each dial. A healthy server accepts at once.
	pauseStep = 2 * time.Millisecond
)

// notAcceptingError means that a process listens on a port, and no process accepts connections there.
type notAcceptingError struct{ error }

// IsNotAccepting reports whether a Check failed because the port is open but no process accepts connections, so that its clients hang.
func IsNotAccepting(err error) bool { return errors.As(err, new(notAcceptingError)) }

// dialProcess returns a connection to address that pid, or a descendant, has accepted.
// Connections that nobody has accepted yet stay open while it dials more, so that
// a stopped sibling costs one pause, and a busy target still has the whole time.
func dialProcess(ctx context.Context, address netip.AddrPort, pid, slowdown int) (net.Conn, error) {
	scale := time.Duration(slowdown)
	deadline := time.Now().Add(scale * dialProcessTimeout)
	dialer := net.Dialer{Timeout: scale * dialTimeout, LocalAddr: &net.TCPAddr{IP: probeSource().AsSlice()}}
	processes := processTreeOf(pid)
	waiting := map[uint16]net.Conn{}
	defer func() {
		for _, conn := range waiting {
			_ = conn.Close()
		}
	}()

	var dials, others int
	var dialErr error
	for scope := onlyListeners; ; scope = wholeTable {
		sockets, err := readPortSockets(address.Port(), scope)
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
		case <-time.After(scale * time.Duration(dials) * pauseStep):
		}
	}
	err := fmt.Errorf("process %d accepted none of %d connections to %s (other processes took %d, and nobody took %d)",
		pid, dials, address, others, len(waiting))
	if dialErr != nil {
		err = fmt.Errorf("%w: %w", err, dialErr)
	}
	if dials > 0 && others == 0 {
		err = notAcceptingError{err}
	}
	return nil, err
}
