package podnet

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	confListFile = nodestate.CNIConfDir + "/" + ConfigName
	bridgeName   = "bootlet0"
	// leaseDir empties at boot, so the pods that a power cut ends leak no addresses.
	leaseDir    = nodestate.RunDir + "/ipam"
	ethernetMTU = 1500
)

type confList struct {
	CNIVersion string `json:"cniVersion"`
	Name       string `json:"name"`
	Plugins    []any  `json:"plugins"`
}

type bridgePlugin struct {
	Type      string `json:"type"`
	Bridge    string `json:"bridge"`
	IsGateway bool   `json:"isGateway"`
	// ForceAddress changes the bridge's address when a node registers again and gets another range.
	ForceAddress bool      `json:"forceAddress"`
	HairpinMode  bool      `json:"hairpinMode"`
	IPMasq       bool      `json:"ipMasq"`
	MTU          int       `json:"mtu"`
	IPAM         hostLocal `json:"ipam"`
}

type hostLocal struct {
	Type    string        `json:"type"`
	DataDir string        `json:"dataDir"`
	Ranges  [][]ipamRange `json:"ranges"`
	Routes  []ipamRoute   `json:"routes"`
}

type ipamRange struct {
	Subnet netip.Prefix `json:"subnet"`
}

type ipamRoute struct {
	Dst string `json:"dst"`
}

type portmapPlugin struct {
	Type         string          `json:"type"`
	Capabilities map[string]bool `json:"capabilities"`
}

// renderConfList returns the CNI configuration of a bridge with these pod ranges.
func renderConfList(ranges []netip.Prefix, mtu int) ([]byte, error) {
	ipam := hostLocal{Type: "host-local", DataDir: leaseDir}
	for _, subnet := range ranges {
		everywhere := "::/0"
		if subnet.Addr().Is4() {
			everywhere = "0.0.0.0/0"
		}
		ipam.Ranges = append(ipam.Ranges, []ipamRange{{subnet}})
		ipam.Routes = append(ipam.Routes, ipamRoute{everywhere})
	}
	data, err := json.MarshalIndent(confList{CNIVersion: "1.0.0", Name: "bootlet", Plugins: []any{
		bridgePlugin{Type: "bridge", Bridge: bridgeName, IsGateway: true, ForceAddress: true, HairpinMode: true, MTU: mtu, IPAM: ipam},
		portmapPlugin{Type: "portmap", Capabilities: map[string]bool{"portMappings": true}},
	}}, "", "  ")
	return append(data, '\n'), err
}

// syncCNI writes the CNI configuration, once the node has a pod range.
func syncCNI(n network) error {
	if len(n.own) == 0 {
		return nil
	}
	mtu, err := podMTU(n.addresses)
	if err != nil {
		return err
	}
	data, err := renderConfList(n.own, mtu)
	if err != nil {
		return err
	}
	return errors.Join(syncBridge(n, mtu), fsutil.WriteFile(confListFile, data, 0o644))
}

// podMTU returns the MTU for the pods of a node with those addresses. It leaves room for VXLAN, which any node that joins later
// may need. A bridge that has its links' full MTU keeps it until the next boot, since it would drop packets between old and new pods.
func podMTU(addresses []netip.Addr) (int, error) {
	// Linux takes IPv6 off a link with a smaller MTU than this.
	const smallest = 1280
	full, reduced := math.MaxInt, math.MaxInt
	var missing error
	for _, address := range addresses {
		link, err := linkOf(address)
		if err != nil {
			missing = err
			continue
		}
		full, reduced = min(full, link.MTU), min(reduced, link.MTU-tunnelOverhead(address.Is4()))
	}
	// One address is enough. The other may come later in the boot.
	if full == math.MaxInt {
		return 0, missing
	}
	if bridge, err := net.InterfaceByName(bridgeName); err == nil && bridge.MTU == full {
		return full, nil
	}
	if slices.ContainsFunc(addresses, netip.Addr.Is6) {
		return max(reduced, smallest), nil
	}
	return reduced, nil
}

// linkOf returns the link that has one of the node's addresses.
func linkOf(address netip.Addr) (*net.Interface, error) {
	held, err := netlink.AddrList(nil, syscall.AF_UNSPEC)
	if err != nil && !isInterruptedDump(err) {
		return nil, fmt.Errorf("list this host's addresses: %w", err)
	}
	i := slices.IndexFunc(held, func(a netlink.Addr) bool { return toAddr(a.IP) == address })
	if i < 0 {
		return nil, fmt.Errorf("no link of this host has the node's address %s", address)
	}
	link, err := net.InterfaceByIndex(held[i].LinkIndex)
	if err != nil {
		return nil, fmt.Errorf("find the link of %s: %w", address, err)
	}
	if link.Flags&net.FlagLoopback != 0 {
		// Routed hosts keep their address on loopback, whose MTU no wire carries.
		link.MTU = ethernetMTU
	}
	return link, nil
}

func removeCNI() error {
	return errors.Join(fsutil.Remove(confListFile), os.RemoveAll(leaseDir), removeLink(bridgeName))
}
