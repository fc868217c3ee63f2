// Package reuseport deals with several processes that listen on one port with SO_REUSEPORT:
// it keeps clients on the oldest of them, and reaches a chosen one to ask for its health.
package reuseport

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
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

func parseAddress(address string) (netip.AddrPort, error) {
	if strings.HasPrefix(address, ":") {
		address = "[::]" + address
	}
	return netip.ParseAddrPort(address)
}

// selfSource is the address from which a Kubernetes server on at calls itself. Each has a
// certificate of its own for that, and some of its first calls are never tried again.
func selfSource(at netip.AddrPort) netip.Addr {
	if !at.Addr().IsUnspecified() {
		return at.Addr().Unmap()
	}
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.Equal(net.IPv6loopback) {
			return netip.IPv6Loopback()
		}
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}
