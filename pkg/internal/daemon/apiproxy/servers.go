// Package apiproxy passes a node's connections on to whichever API server is well. It never looks inside them.
package apiproxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// ServersKey is the ConfigMap key that holds the control-plane nodes' IPs, as a JSON list.
const ServersKey = "servers.json"

// Servers is what a node remembers. The agent writes it.
type Servers struct {
	// Addresses are the IPs of the control-plane nodes.
	Addresses []string `json:"addresses"`
	// Endpoint is the host:port of the user's balancer. If set, it is used instead of Addresses.
	Endpoint string `json:"endpoint,omitempty"`
	// Local says that this node runs an API server, which is preferred while it is well.
	Local bool `json:"local,omitempty"`
}

// File holds this node's Servers.
func File() statefile.File[Servers] {
	return statefile.File[Servers]{Dir: nodestate.State(), Name: "api-servers.json", Version: 1}
}

// Parse returns the IPs that a ConfigMap lists, each once. An error means that they are unknown.
func Parse(published *corev1.ConfigMap) ([]string, error) {
	if published == nil {
		return nil, errors.New("the list of API servers is not published")
	}
	addresses, err := parseList(published.Data[ServersKey])
	if err != nil {
		return nil, fmt.Errorf("%s of ConfigMap %s: %w", ServersKey, published.Name, err)
	}
	return addresses, nil
}

func parseList(text string) ([]string, error) {
	var listed, addresses []string
	if json.Unmarshal([]byte(text), &listed) != nil || len(listed) == 0 {
		return nil, errors.New("it is not a JSON list of one or more IP addresses")
	}
	for _, entry := range listed {
		ip, err := parseIP(entry)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(addresses, ip.String()) {
			addresses = append(addresses, ip.String())
		}
	}
	return addresses, nil
}

func parseIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if ip = ip.Unmap(); err != nil || ip.Zone() != "" || ip.IsUnspecified() || ip.IsMulticast() {
		return ip, fmt.Errorf("%.60q is not the IP address of a node", text)
	}
	return ip, nil
}

// choice is where connections may go, as host:port.
type choice struct {
	backends []string
	// preferred is empty, or the one of backends that wins among equals.
	preferred string
}

// choice counts a local server once, though it also answers on the host's own addresses.
func (s Servers) choice(own []netip.Addr) (choice, error) {
	var c choice
	add := func(backend string) {
		if !slices.Contains(c.backends, backend) {
			c.backends = append(c.backends, backend)
		}
	}
	if s.Local {
		c.preferred = net.JoinHostPort("127.0.0.1", strconv.Itoa(config.APIServerPort))
		add(c.preferred)
	}
	if s.Endpoint != "" {
		if err := checkEndpoint(s.Endpoint); err != nil {
			return choice{}, err
		}
		add(s.Endpoint)
		return c, nil
	}
	for _, address := range s.Addresses {
		ip, err := parseIP(address)
		if err != nil {
			return choice{}, err
		}
		if !s.Local || !slices.Contains(own, ip) {
			add(netip.AddrPortFrom(ip, config.APIServerPort).String())
		}
	}
	if len(c.backends) == 0 {
		return choice{}, errors.New("it names no API server")
	}
	return c, nil
}

func checkEndpoint(endpoint string) error {
	host, port, err := net.SplitHostPort(endpoint)
	if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 || host == "" {
		return fmt.Errorf("the endpoint %.80q is not of the form host:port", endpoint)
	}
	if endpoint == nodestate.ProxyAddress || endpoint == "localhost:"+port && "127.0.0.1:"+port == nodestate.ProxyAddress {
		return fmt.Errorf("the endpoint %s is this proxy itself", endpoint)
	}
	return nil
}
