package nodestate

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// ServersKey is the ConfigMap key that holds the control-plane nodes' IPs, as a JSON list.
const ServersKey = "servers.json"

// Servers lists the API servers that a node knows. The agent writes it, and the API proxy reads it.
type Servers struct {
	// Addresses are the IPs of the control-plane nodes.
	Addresses []string `json:"addresses"`
	// Endpoint is the host:port of the user's balancer. If set, it is used instead of Addresses.
	Endpoint string `json:"endpoint,omitempty"`
	// Local says that this node runs an API server, which is preferred while it is healthy.
	Local bool `json:"local,omitempty"`
}

// ServersFile returns the state file that holds the node's Servers.
func (n Node) ServersFile() statefile.File[Servers] {
	return statefile.File[Servers]{Dir: n.StateDirs(), Name: "api-servers.json", Version: 1}
}

// Servers reads ServersFile. If that is missing or damaged, no server is known.
func (n Node) Servers() Servers {
	servers, _ := n.ServersFile().Read()
	return servers
}

// ParseServers returns the IPs under ServersKey, each once. An error means that they are unknown.
func ParseServers(published *corev1.ConfigMap) ([]string, error) {
	if published == nil {
		return nil, errors.New("the list of API servers is not published")
	}
	addresses, err := parseServerList(published.Data[ServersKey])
	if err != nil {
		return nil, fmt.Errorf("%s of ConfigMap %s: %w", ServersKey, published.Name, err)
	}
	return addresses, nil
}

func parseServerList(text string) ([]string, error) {
	var listed, addresses []string
	if json.Unmarshal([]byte(text), &listed) != nil || len(listed) == 0 {
		return nil, errors.New("it is not a JSON list of one or more IP addresses")
	}
	for _, entry := range listed {
		ip, err := ParseNodeIP(entry)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(addresses, ip.String()) {
			addresses = append(addresses, ip.String())
		}
	}
	return addresses, nil
}

// ParseNodeIP parses an IP address, and refuses one that a node cannot have.
func ParseNodeIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	ip = ip.Unmap()
	if err != nil || ip.Zone() != "" || ip.IsUnspecified() || ip.IsMulticast() {
		return ip, fmt.Errorf("%.60q is not the IP address of a node", text)
	}
	return ip, nil
}

// FormerServersKey is the ConfigMap key that holds the IPs of the control-plane nodes which recoveries have left out, as a JSON list.
const FormerServersKey = "former-servers.json"

// FormerServers returns the IPs under FormerServersKey. A list that is absent or damaged has none.
func FormerServers(published *corev1.ConfigMap) []string {
	if published == nil {
		return nil
	}
	addresses, _ := parseServerList(published.Data[FormerServersKey])
	return addresses
}
