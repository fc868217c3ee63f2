package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// maxResponseSize is the size limit of any response other than a file transfer.
const maxResponseSize = 1 << 20

// pollInterval is the pause between requests to a node that is still downloading the requested kubelet.
const pollInterval = 250 * time.Millisecond

// Client sends requests to the peer servers of the control-plane nodes, to all at once and never through an HTTP proxy.
type Client struct {
	// Addresses are the IPs of the control-plane nodes.
	Addresses []string
	// TLS, if nil, is loaded from this node's CA and kubelet certificate at each use.
	TLS *tls.Config

	node nodestate.Node
	// Zero means the default.
	port           uint16
	connectTimeout time.Duration
}

// NodeClient returns a Client for the control-plane nodes that this node knows. It authenticates with the kubelet's certificate.
func NodeClient(node nodestate.Node) Client {
	return Client{Addresses: node.Servers().Addresses, node: node}
}

// askAll sends a request to every node, and passes each successful response to use as it arrives, until use returns nil.
// Otherwise it returns errBusy if a node was busy, or an error that lists each node's failure.
func (c Client) askAll(ctx context.Context, method, path string, use func(http.RoundTripper, *url.URL, []byte) error) error {
	if len(c.Addresses) == 0 {
		return errors.New("none is known")
	}
	transport, err := c.transport()
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	asking, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()

	type answer struct {
		address string
		source  *url.URL
		body    []byte
		err     error
	}
	answers := make(chan answer, len(c.Addresses))
	for _, address := range c.Addresses {
		go func() {
			a := answer{address: address}
			if a.source, a.err = c.url(address, path); a.err == nil {
				a.err = retryOn(asking, errFetching, pollInterval, func() (err error) {
					a.body, err = askNode(asking, transport, method, a.source)
					return err
				})
			}
			answers <- a
		}()
	}
	var failures []string
	var unreachablePort string
	var busy bool
	for range c.Addresses {
		a := <-answers
		if a.err == nil {
			a.err = use(transport, a.source, a.body)
		}
		if a.err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		busy = busy || download.IsBusy(a.err)
		// A downloader's fix is about release sites, so it is dropped.
		cause, _ := hint.Split(a.err)
		failures = append(failures, a.address+": "+cause)
		if a.source != nil && !errors.Is(a.err, errNotFound) {
			unreachablePort = a.source.Port()
		}
	}
	if busy {
		return errBusy
	}
	slices.Sort(failures)
	err = errors.New(strings.Join(failures, "; "))
	if unreachablePort != "" {
		return hint.Wrap(err).Fix("check that port %s is open to this node, and the log of %s there", unreachablePort, nodestate.AgentUnit)
	}
	return err
}

var (
	errNotFound = errors.New("it does not have it")
	errBusy     = errors.New("a node has it, and is busy with other transfers")
)

// retryOn calls try again, at that interval, for as long as it fails with target.
func retryOn(ctx context.Context, target error, interval time.Duration, try func() error) error {
	return wait.Until(ctx, "a control-plane node", interval, nil, func(context.Context) error {
		err := try()
		if err != nil && !errors.Is(err, target) {
			return wait.Permanent(err)
		}
		return err
	})
}

// askNode sends one request and returns the response's body. It returns errNotFound or errFetching for those statuses.
func askNode(ctx context.Context, transport http.RoundTripper, method string, source *url.URL) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, source.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	switch reason := response.Header.Get(reasonHeader); {
	case response.StatusCode == http.StatusNotFound && reason != "":
		return nil, fmt.Errorf("%w (%.400s)", errNotFound, reason)
	case response.StatusCode == http.StatusNotFound:
		return nil, errNotFound
	case response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") != "":
		return nil, errFetching
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("it answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseSize+1))
	if len(body) > maxResponseSize {
		return nil, fmt.Errorf("its answer is larger than %d MiB", maxResponseSize>>20)
	}
	return body, err
}

// defaultConnectTimeout is short, so that a dead node is noticed quickly. A live node may take longer for its response.
const defaultConnectTimeout = 2 * time.Second

func (c Client) url(address, path string) (*url.URL, error) {
	ip, err := netip.ParseAddr(address)
	if err != nil {
		return nil, errors.New("it is not an IP address")
	}
	return &url.URL{Scheme: "https", Host: netip.AddrPortFrom(ip, cmp.Or(c.port, nodestate.PeerPort)).String(), Path: path}, nil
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
