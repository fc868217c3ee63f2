// Package etcd reads the control plane's etcd, and changes its membership.
package etcd

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const clientPort, peerPort = "2379", "2380"

// Member is one member of etcd. Until it first starts, it has no name and no client URLs.
type Member struct {
	ID                   uint64
	Name                 string
	PeerURLs, ClientURLs []string
	Learner              bool
}

// HasAddress reports whether one of the member's peer URLs has that IP address, however it is spelled.
func (m Member) HasAddress(address string) bool {
	ip, err := netip.ParseAddr(address)
	return err == nil && slices.Contains(m.addresses(), ip.Unmap())
}

// MemberAt returns the member at an IP address. With none, its ID is 0.
func MemberAt(members []Member, address string) Member {
	if i := slices.IndexFunc(members, func(m Member) bool { return m.HasAddress(address) }); i >= 0 {
		return members[i]
	}
	return Member{}
}

// String returns the member's name or, if it has none yet, its address or ID.
func (m Member) String() string {
	if m.Name != "" {
		return m.Name
	}
	if addresses := m.addresses(); len(addresses) > 0 {
		return addresses[0].String()
	}
	return fmt.Sprintf("%x", m.ID)
}

func (m Member) addresses() []netip.Addr {
	var addresses []netip.Addr
	for _, peer := range m.PeerURLs {
		if parsed, err := url.Parse(peer); err == nil {
			if ip, err := netip.ParseAddr(parsed.Hostname()); err == nil {
				addresses = append(addresses, ip.Unmap())
			}
		}
	}
	return addresses
}

func peerURL(address string) string { return "https://" + net.JoinHostPort(address, peerPort) }

// InitialCluster returns the value of --initial-cluster for the new member at address.
func InitialCluster(members []Member, name, address string) string {
	own := []string{peerURL(address)}
	taken := map[string]bool{"": true, name: true}
	var entries []string
	for _, m := range members {
		if m.HasAddress(address) {
			own = m.PeerURLs
			continue
		}
		// etcd matches the entries by URL, but folds those of one name into one member.
		if taken[m.Name] {
			m.Name = fmt.Sprintf("member-%x", m.ID)
		}
		taken[m.Name] = true
		for _, peer := range m.PeerURLs {
			entries = append(entries, m.Name+"="+peer)
		}
	}
	for _, peer := range own {
		entries = append(entries, name+"="+peer)
	}
	slices.Sort(entries)
	return strings.Join(entries, ",")
}
