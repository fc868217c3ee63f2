package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
)

const (
	recordFile = "node.json"
	diskFile   = "disk.img"
)

// Options say what kind of node to create.
type Options struct {
	// Preloaded nodes start with the default version's images and busybox.
	Preloaded bool
	// Bare nodes have no container runtime, no packet-filter tools and no kubectl.
	Bare bool
	// DebianContainerd nodes have Debian's package of it, and no images.
	DebianContainerd bool
	// VM nodes have an emulated machine, a kernel of their own and only IPv4. They are preloaded, unless they are Bare or Debian13.
	VM bool
	// Debian13 makes a VM as that release installs it, with its own containerd and no images.
	Debian13 bool
	// Routed nodes are on a second link, with a router between them and the others.
	Routed bool
	// AddressFilter drops the packets on the node's link that are not from or to its own addresses, as clouds do.
	AddressFilter bool
	// IPv6Only nodes have no IPv4 address or route.
	IPv6Only bool
}

// Node is one machine of the lab, running or not.
type Node struct {
	Options
	Name      string
	MachineID string
	// Number is the last byte of the node's addresses.
	Number byte

	lab *Lab
}

func checkName(name string) error {
	if !regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`).MatchString(name) {
		return fmt.Errorf("%q is not a host name: use up to 63 lower-case letters, digits, dots and dashes", name)
	}
	return nil
}

// Node returns the node of that name.
func (l *Lab) Node(name string) (*Node, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	n := &Node{Name: name, lab: l}
	record, err := os.ReadFile(n.path(recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no node is called %s: see `lab list`", name)
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(record, n); err != nil {
		return nil, fmt.Errorf("%s is damaged, so delete the node: %w", n.path(recordFile), err)
	}
	return n, nil
}

// Names lists the lab's nodes, half-created ones too.
func (l *Lab) Names() ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(l.state, "nodes"))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (n *Node) path(elem ...string) string {
	return filepath.Join(n.lab.state, "nodes", n.Name, filepath.Join(elem...))
}

// IP is the node's first address: IPv4, unless the node is IPv6-only.
func (n *Node) IP() netip.Addr { return n.addresses(n.Number)[0] }

// IPv6 is the node's IPv6 address.
func (n *Node) IPv6() netip.Addr { return n.link().ipv6(n.Number) }

// Gateway is where the node finds the lab's services.
func (n *Node) Gateway() netip.Addr { return n.addresses(gateway)[0] }

// FilesURL is the root of the file server, as the node reaches it.
func (n *Node) FilesURL() string {
	return "http://" + netip.AddrPortFrom(n.Gateway(), FilesPort).String()
}

// addresses returns a host's addresses in the families that the node has.
func (n *Node) addresses(host byte) []netip.Addr {
	if n.IPv6Only {
		return []netip.Addr{n.link().ipv6(host)}
	}
	return []netip.Addr{n.link().ipv4(host), n.link().ipv6(host)}
}

func (n *Node) link() link {
	if n.Routed {
		return routedLink
	}
	return mainLink
}

// diskPart returns the part that has the disk for this kind of node, and a VM's kernel.
func (o Options) diskPart() string {
	switch {
	case o.Debian13:
		return "vm-debian13"
	case o.VM && o.Bare:
		return "vm-bare"
	case o.VM:
		return "vm"
	case o.Bare:
		return "bare"
	case o.DebianContainerd:
		return "debian-containerd"
	case o.Preloaded:
		return "preloaded"
	}
	return "disk"
}
