package peer

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// maxProvenSize bounds a node's description of its kubelet.
const maxProvenSize = 1 << 20

// askAgain paces the requests to a node that is fetching what it was asked for.
const askAgain = 250 * time.Millisecond

// Client asks the control-plane nodes, all at once and never through an HTTP proxy.
type Client struct {
	// Addresses are the IPs of the control-plane nodes.
	Addresses []string
	// TLS, if nil, is made of this node's own files at each use.
	TLS *tls.Config

	node nodestate.Node
	// Zero means the default.
	port           uint16
	connectTimeout time.Duration
}

// NodeClient returns a Client that asks the servers which the node knows, with the node's certificate.
func NodeClient(node nodestate.Node) Client {
	return Client{Addresses: node.Servers().Addresses, node: node}
}

// Proven returns the last proven kubelet of the first node that names one.
func (c Client) Proven(ctx context.Context) (Proven, error) {
	var proven Proven
	err := c.first(ctx, http.MethodGet, provenPath, func(_ http.RoundTripper, _ *url.URL, body []byte) error {
		var named Proven
		if json.Unmarshal(body, &named) != nil || named.Version == "" || named.Arch == "" || !store.IsDigest(named.SHA256) {
			return errors.New("its answer does not describe a kubelet")
		}
		proven = named
		return nil
	})
	if err != nil {
		return Proven{}, fmt.Errorf("ask the control-plane nodes for their proven kubelet: %w", err)
	}
	return proven, nil
}

// Kubelet puts the kubelet with the given checksum into a store, unless it is there.
// It waits for the nodes that are fetching it, or are busy with other transfers.
// If the download from one node fails, the next that has it carries on from there.
func (c Client) Kubelet(ctx context.Context, d download.Downloader, sha string, into store.Store) error {
	return retryWhileBusy(ctx, func() error { return c.kubeletOnce(ctx, d, sha, into) })
}

// kubeletOnce tries each node once.
func (c Client) kubeletOnce(ctx context.Context, d download.Downloader, sha string, into store.Store) error {
	if _, err := into.Path(sha); err == nil || !store.IsDigest(sha) {
		return err
	}
	err := c.first(ctx, http.MethodHead, kubeletsPath+sha, func(transport http.RoundTripper, source *url.URL, _ []byte) error {
		// On a control-plane node, its own depot has just put it there.
		if _, err := into.Path(sha); err == nil {
			return nil
		}
		d.Transport = transport
		return d.Fetch(ctx, source, sha, into)
	})
	if err != nil {
		return fmt.Errorf("fetch kubelet %.12s from the control-plane nodes: %w", sha, err)
	}
	return nil
}

// first asks every node, and hands their answers to use as they arrive, until it accepts one.
func (c Client) first(ctx context.Context, method, path string, use func(http.RoundTripper, *url.URL, []byte) error) error {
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
				a.err = retryOn(asking, errFetching, askAgain, func() (err error) {
					a.body, err = ask(asking, transport, method, a.source)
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
		if a.source != nil && !errors.Is(a.err, errNotThere) {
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
	errNotThere = errors.New("it does not have it")
	errBusy     = errors.New("a node has it, and is busy with other transfers")
)

// retryWhileBusy repeats a download until a node has room for the transfer. A node ends each transfer that stalls or
// takes too long, so its queue always moves. The downloader's own retries set the pace.
func retryWhileBusy(ctx context.Context, try func() error) error {
	return retryOn(ctx, errBusy, 0, try)
}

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

func ask(ctx context.Context, transport http.RoundTripper, method string, source *url.URL) ([]byte, error) {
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
		return nil, fmt.Errorf("%w (%.400s)", errNotThere, reason)
	case response.StatusCode == http.StatusNotFound:
		return nil, errNotThere
	case response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") != "":
		return nil, errFetching
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("it answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxProvenSize+1))
	if len(body) > maxProvenSize {
		return nil, fmt.Errorf("its answer is larger than %d MiB", maxProvenSize>>20)
	}
	return body, err
}
