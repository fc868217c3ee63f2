// Package linux holds the calls that only Linux has, of those packages that the commands for macOS share with a node.
package linux

import "net/netip"

// Route is a unicast route of the main table.
type Route struct {
	To     netip.Prefix
	Via    netip.Addr
	Device string
}
