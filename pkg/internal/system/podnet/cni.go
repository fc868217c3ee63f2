package podnet

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	confListFile = nodestate.CNIConfDir + "/10-bootlet.conflist"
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
	mtu, err := linkMTU(n.addresses)
	if err != nil {
		return err
	}
	data, err := renderConfList(n.own, mtu)
	if err != nil {
		return err
	}
	return errors.Join(syncBridge(n, mtu), fsutil.WriteFile(confListFile, data, 0o644))
}

// linkMTU returns the smallest MTU of the links that have one of these addresses.
func linkMTU(addresses []netip.Addr) (int, error) {
	held, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return 0, fmt.Errorf("list this host's addresses: %w", err)
	}
	var mtus []int
	for _, address := range held {
		if !slices.Contains(addresses, toAddr(address.IP)) {
			continue
		}
		link, err := net.InterfaceByIndex(address.LinkIndex)
		if err != nil {
			return 0, fmt.Errorf("find the link of %s: %w", address.IP, err)
		}
		if link.Flags&net.FlagLoopback != 0 {
			// Routed hosts keep their address on loopback, whose MTU no wire carries.
			link.MTU = ethernetMTU
		}
		mtus = append(mtus, link.MTU)
	}
	if len(mtus) == 0 {
		return 0, fmt.Errorf("no link of this host has the node's address %v", addresses)
	}
	return slices.Min(mtus), nil
}

func removeCNI() error {
	return errors.Join(fsutil.Remove(confListFile), os.RemoveAll(leaseDir), removeBridge())
}

func removeBridge() error {
	link, err := netlink.LinkByName(bridgeName)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil
	}
	if err == nil {
		err = netlink.LinkDel(link)
	}
	if err != nil {
		return fmt.Errorf("remove bridge %s: %w", bridgeName, err)
	}
	return nil
}
