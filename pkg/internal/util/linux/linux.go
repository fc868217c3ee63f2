// Package linux wraps the kernel's interfaces: processes, running programs, and the system calls that macOS lacks.
// Those calls have stubs for macOS, so that the commands which run on a workstation can be built there.
package linux

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
)

// The flags of an address. They are numbers here, since macOS has no such constants.
const (
	NoDuplicateDetection = 0x02  // IFA_F_NODAD
	NoPrefixRoute        = 0x200 // IFA_F_NOPREFIXROUTE
)

// Route is a unicast route of the main table.
type Route struct {
	To     netip.Prefix
	Via    netip.Addr
	Device string
}

// Addresses lists the IP addresses of the host's interfaces.
func Addresses() ([]netip.Addr, error) {
	held, err := net.InterfaceAddrs()
	var addresses []netip.Addr
	for _, address := range held {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses, err
}

// CgroupRoot is where the cgroup hierarchies are mounted.
const CgroupRoot = "/sys/fs/cgroup"

// CgroupHierarchies returns the top directory of each cgroup hierarchy below root: one for cgroup v2, and several for v1.
func CgroupHierarchies(root string) ([]string, error) {
	if _, err := os.Stat(filepath.Join(root, "cgroup.controllers")); err == nil {
		return []string{root}, nil
	}
	entries, err := os.ReadDir(root)
	var hierarchies []string
	for _, entry := range entries {
		if entry.IsDir() {
			hierarchies = append(hierarchies, filepath.Join(root, entry.Name()))
		}
	}
	return hierarchies, err
}
