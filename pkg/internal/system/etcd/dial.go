package etcd

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// Dial returns a client for the members at these IP addresses, with this control-plane node's keys. It does not connect yet.
func Dial(node nodestate.Node, addresses ...string) (*Client, error) {
	return dial(addresses, clientPort, node.Path(nodestate.PKIDir, "etcd"))
}

func dial(addresses []string, port, keyDir string) (*Client, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no address of an etcd member is known")
	}
	c := &Client{port: port}
	for _, address := range addresses {
		ip, err := netip.ParseAddr(address)
		if err != nil {
			return nil, fmt.Errorf("etcd address %q is not an IP address", address)
		}
		c.addAddresses(ip.Unmap())
	}
	return c.withKeys(keyDir, "healthcheck-client")
}

// DialExternal is Dial for the URLs of etcd.external.
func DialExternal(node nodestate.Node, endpoints []string) (*Client, error) {
	return DialURLs(endpoints, node.Path(nodestate.PKIDir, "external-etcd"))
}

// DialOwn returns a client for the etcd that this control-plane node's API server uses: its own member, or the external one.
func DialOwn(node nodestate.Node, cluster config.Cluster) (*Client, error) {
	if external := cluster.Etcd.External; external != nil {
		return DialExternal(node, external.Endpoints)
	}
	return Dial(node, LocalAddress)
}

// DialURLs returns a client for those endpoints alone, with ca.crt, client.crt and client.key of keyDir.
func DialURLs(endpoints []string, keyDir string) (*Client, error) {
	if len(endpoints) == 0 {
		return nil, errors.New("no endpoint of the external etcd is known")
	}
	c := &Client{}
	for i, endpoint := range endpoints {
		parsed, err := url.Parse(endpoint)
		if err != nil || parsed.Hostname() == "" {
			return nil, fmt.Errorf("etcd.external.endpoints[%d] is not a URL", i)
		}
		c.addresses = append(c.addresses, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "443")))
	}
	return c.withKeys(keyDir, "client")
}

// withKeys loads the CA and the named client certificate from dir.
func (c *Client) withKeys(dir, client string) (*Client, error) {
	roots, err := certutil.NewPool(filepath.Join(dir, "ca.crt"))
	if err != nil {
		return nil, fmt.Errorf("etcd's authority: %w", err)
	}
	stem := filepath.Join(dir, client)
	pair, err := tls.LoadX509KeyPair(stem+".crt", stem+".key")
	if err != nil {
		return nil, fmt.Errorf("etcd's client certificate %s.crt and its key: %w", stem, err)
	}
	c.tls = &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}
	return c, nil
}
