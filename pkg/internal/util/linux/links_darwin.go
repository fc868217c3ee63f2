package linux

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
)

// These let the commands that need no host build for macOS.

func LinkOf(netip.Addr) (*net.Interface, error)                           { return nil, errors.ErrUnsupported }
func IsOnLink(netip.Addr) bool                                            { return false }
func BindToLinkOf(netip.Addr) func(string, string, syscall.RawConn) error { return nil }
