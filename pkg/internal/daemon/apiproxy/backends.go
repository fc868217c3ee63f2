// Package apiproxy forwards a node's TCP connections to a healthy API server. It does not terminate TLS.
package apiproxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// backendSet lists the API servers to which connections may be forwarded, as host:port.
type backendSet struct {
	backends []string
	// preferred is the backend that ranks first among equally healthy ones, or empty.
	preferred string
}

// backendsOf returns the backends for a server list. A local server is listed once, on loopback, though it also
// answers on the host's own addresses.
func backendsOf(s nodestate.Servers, own []netip.Addr) (backendSet, error) {
	var c backendSet
	add := func(backend string) {
		if !slices.Contains(c.backends, backend) {
			c.backends = append(c.backends, backend)
		}
	}
	if s.Local {
		c.preferred = config.APIServerAt("127.0.0.1")
		add(c.preferred)
	}
	if s.Endpoint != "" {
		if err := checkEndpoint(s.Endpoint); err != nil {
			return backendSet{}, err
		}
		add(s.Endpoint)
		return c, nil
	}
	for _, address := range s.Addresses {
		ip, err := nodestate.ParseNodeIP(address)
		if err != nil {
			return backendSet{}, err
		}
		if !s.Local || !slices.Contains(own, ip) {
			add(netip.AddrPortFrom(ip, config.APIServerPort).String())
		}
	}
	if len(c.backends) == 0 {
		return backendSet{}, errors.New("it names no API server")
	}
	return c, nil
}

// checkEndpoint refuses a control-plane endpoint that is malformed, or that is the proxy's own address.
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

// ownAddressesEvery is how often the host's addresses are listed. That is costly, since a node has an interface for each pod.
const ownAddressesEvery = time.Minute

// backendReader reads the backends from the node's list of API servers.
type backendReader struct {
	file    statefile.File[nodestate.Servers]
	own     []netip.Addr
	ownRead time.Time
}

func (s *backendReader) readBackends() (backendSet, error) {
	servers, err := s.file.Read()
	if err != nil {
		return backendSet{}, err
	}
	if servers.Local && time.Since(s.ownRead) > ownAddressesEvery {
		// Without them, at worst the local server is listed twice.
		if own, err := linux.Addresses(); err == nil {
			s.own, s.ownRead = own, time.Now()
		}
	}
	c, err := backendsOf(servers, s.own)
	if err != nil {
		return backendSet{}, fmt.Errorf("%s: %w", s.file.Name, err)
	}
	return c, nil
}

// probeTLS returns the TLS config for probes. It leaves out a client certificate that is damaged or expired: the
// API server would answer that with 401, which hides whether it is ready.
func probeTLS(caFile, clientFile string, now time.Time) (*tls.Config, error) {
	roots, err := certutil.NewPool(caFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: roots, ServerName: "kubernetes"}
	both, _ := os.ReadFile(clientFile)
	if client, err := tls.X509KeyPair(both, both); err == nil && pki.CheckTime(client.Leaf, now) == nil {
		config.Certificates = []tls.Certificate{client}
	}
	return config, nil
}
