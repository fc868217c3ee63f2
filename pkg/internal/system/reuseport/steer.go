// Package reuseport controls which process gets a connection when several listen on one port with SO_REUSEPORT,
// as the old and the new control-plane pod do during a rollout.
//
// By default the kernel spreads connections over all the listeners. That causes two problems: clients reach a server
// that is not ready yet, and a health check cannot tell which server has answered.
//
//   - Steer attaches a classic BPF program to the port's group of listeners. The program picks a listener by the
//     connection's source address: the oldest for ordinary clients, the newest for a server's calls to itself, and any
//     for 127.0.0.66. The program stays with the group after the socket that attached it is closed.
//   - Prober checks the health of one process. It dials from 127.0.0.66 until /proc shows that this process has accepted
//     one of its connections, and then keeps that connection.
//   - BeginServerStart makes servers start one at a time, because calls to self can be sent to only one listener.
package reuseport

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// probeSource is the address from which a Prober reaches every listener.
func probeSource() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 66}) }

// Steer sends new connections to address to the listener that holds the first place on it, so that
// a server which starts later gets no client until that one closes. The kernel then moves the newest
// listener into the first place. There are two exceptions: a Prober reaches any listener, and
// the servers' calls to themselves go to the one that listens next.
//
// The address is the "ip:port" that a Go server gives to net.Listen, and the caller must be the
// listeners' user. Steer does nothing if nobody listens.
func Steer(address string) error {
	at, err := parseAddress(address)
	if err == nil {
		err = steer(at)
	}
	if err != nil {
		return fmt.Errorf("steer clients of %s: %w", address, err)
	}
	return nil
}

// parseAddress parses "ip:port", or ":port" for all addresses.
func parseAddress(address string) (netip.AddrPort, error) {
	if strings.HasPrefix(address, ":") {
		address = "[::]" + address
	}
	return netip.ParseAddrPort(address)
}

// selfSource returns the address from which a Kubernetes server that listens on at calls itself. Those calls must reach
// the same server: each has a certificate of its own for them, and some of its first calls are never retried.
func selfSource(at netip.AddrPort) netip.Addr {
	if !at.Addr().IsUnspecified() {
		return at.Addr().Unmap()
	}
	if addresses, _ := linux.Addresses(); slices.Contains(addresses, netip.IPv6Loopback()) {
		return netip.IPv6Loopback()
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}
