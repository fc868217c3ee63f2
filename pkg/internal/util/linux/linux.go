// Package linux wraps the kernel's interfaces: processes, running programs, and the system calls that macOS lacks.
// Those calls have stubs for macOS, so that the commands which run on a workstation can be built there.
package linux

import "net/netip"

// Route is a unicast route of the main table.
type Route struct {
	To     netip.Prefix
	Via    netip.Addr
	Device string
}
