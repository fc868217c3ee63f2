package reuseport

import (
	"errors"
	"net/netip"
)

func steer(netip.AddrPort) error { return errors.ErrUnsupported }
