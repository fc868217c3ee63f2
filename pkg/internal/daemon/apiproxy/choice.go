// Package apiproxy passes a node's connections on to whichever API server is well. It never looks inside them.
package apiproxy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// choice is where connections may go, as host:port.
type choice struct {
	backends []string
	// preferred is empty, or the one of backends that wins among equals.
	preferred string
}

// choiceOf counts a local server once, though it also answers on the host's own addresses.
func choiceOf(s nodestate.Servers, own []netip.Addr) (choice, error) {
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
		ip, err := nodestate.ParseNodeIP(address)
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
