package peer

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
)

// defaultConnectTimeout is short, so that a dead node is noticed quickly. A live node may take longer for its response.
const defaultConnectTimeout = 2 * time.Second

func (c Client) url(address, path string) (*url.URL, error) {
	ip, err := netip.ParseAddr(address)
	if err != nil {
		return nil, errors.New("it is not an IP address")
	}
	return &url.URL{Scheme: "https", Host: netip.AddrPortFrom(ip, cmp.Or(c.port, nodestate.DepotPort)).String(), Path: path}, nil
}

// transport returns a transport with the client's certificate, which detects a dead node within seconds.
func (c Client) transport() (*http.Transport, error) {
	config := c.TLS.Clone()
	if config == nil {
		var err error
		if config, err = nodeTLS(c.node.Path(nodestate.CAFile), c.node.Path(nodestate.KubeletClientCert), time.Now()); err != nil {
			return nil, err
		}
	}
	config.NextProtos = []string{"http/1.1"}
	timeout := cmp.Or(c.connectTimeout, defaultConnectTimeout)
	dialer := net.Dialer{
		Timeout: timeout,
		// A node that loses power in the middle of a transfer sends no reset.
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: timeout, Interval: time.Second, Count: 3},
	}
	return &http.Transport{
		DialContext:         dialer.DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: timeout,
		DisableCompression:  true,
		DisableKeepAlives:   true,
	}, nil
}

// nodeTLS loads the TLS config with which a node authenticates as its kubelet. It refuses a certificate that is not valid now.
func nodeTLS(caFile, clientFile string, now time.Time) (*tls.Config, error) {
	roots, err := certutil.NewPool(caFile)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's CA: %w", err)
	}
	// One read, since the kubelet may swap the file between two.
	both, err := os.ReadFile(clientFile)
	if err != nil {
		return nil, fmt.Errorf("read this node's certificate: %w", err)
	}
	client, err := tls.X509KeyPair(both, both)
	if err != nil {
		return nil, fmt.Errorf("%s does not hold a certificate and its key", clientFile)
	}
	if err := pki.CheckTime(client.Leaf, now); err != nil {
		return nil, fmt.Errorf("%s %w", clientFile, err)
	}
	return &tls.Config{RootCAs: roots, ServerName: "kubernetes", Certificates: []tls.Certificate{client}}, nil
}
