package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/node"
)

// A dead host costs connectTimeout, and a hung member attemptTimeout.
const connectTimeout, attemptTimeout = 2 * time.Second, 5 * time.Second

// Client asks whichever member answers. Each call makes one bounded attempt per address; callers retry.
// It may be used from several goroutines.
type Client struct {
	credentials credentials.TransportCredentials
	port        string

	mu sync.Mutex
	// addresses begins with the one that answered last.
	addresses []netip.Addr
	idle      map[netip.Addr]*grpc.ClientConn
}

// Dial prepares to reach etcd at these IP addresses with this control-plane node's keys. It does not wait for etcd.
func Dial(addresses []string) (*Client, error) {
	return dial(addresses, clientPort, filepath.Join(node.PKIDir, "etcd"))
}

func dial(addresses []string, port, keyDir string) (*Client, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no address of an etcd member is known")
	}
	c := &Client{port: port, idle: map[netip.Addr]*grpc.ClientConn{}}
	for _, address := range addresses {
		ip, err := netip.ParseAddr(address)
		if err != nil {
			return nil, fmt.Errorf("etcd address %q is not an IP address", address)
		}
		c.learn(ip.Unmap())
	}
	roots, err := certutil.NewPool(filepath.Join(keyDir, "ca.crt"))
	if err != nil {
		return nil, fmt.Errorf("etcd's authority: %w", err)
	}
	stem := filepath.Join(keyDir, "healthcheck-client")
	pair, err := tls.LoadX509KeyPair(stem+".crt", stem+".key")
	if err != nil {
		return nil, fmt.Errorf("etcd's client certificate %s.crt and its key: %w", stem, err)
	}
	c.credentials = credentials.NewTLS(&tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}})
	return c, nil
}

// Close ends the connections. No call may be under way.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.idle {
		_ = conn.Close()
	}
	clear(c.idle)
}

func (c *Client) learn(addresses ...netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, address := range addresses {
		if !slices.Contains(c.addresses, address) {
			c.addresses = append(c.addresses, address)
		}
	}
}

func (c *Client) prefer(address netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addresses = slices.Insert(slices.DeleteFunc(c.addresses, func(a netip.Addr) bool { return a == address }), 0, address)
}

func (c *Client) untried(tried map[netip.Addr]bool) (netip.Addr, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, address := range c.addresses {
		if !tried[address] {
			return address, true
		}
	}
	return netip.Addr{}, false
}

type request func(context.Context, *grpc.ClientConn) error

// refusal is an answer that every member would give.
type refusal struct{ error }

// anywhere tries the addresses in turn, those learned on the way too, until one carries out the request or refuses it.
func (c *Client) anywhere(ctx context.Context, what string, run request) error {
	var failures []string
	tried := map[netip.Addr]bool{}
	for address, ok := c.untried(tried); ok; address, ok = c.untried(tried) {
		tried[address] = true
		err := c.attempt(ctx, address, run)
		if err == nil {
			c.prefer(address)
			return nil
		}
		if refused, ok := errors.AsType[refusal](err); ok {
			c.prefer(address)
			return fmt.Errorf("etcd did not %s: %w", what, refused.error)
		}
		if ctx.Err() != nil {
			return fmt.Errorf("etcd did not %s: %w", what, ctx.Err())
		}
		failures = append(failures, fmt.Sprintf("%s: %s", address, status.Convert(err).Message()))
	}
	return fmt.Errorf("etcd did not %s: %s", what, strings.Join(failures, "; "))
}

// attempt keeps a connection only while it works, so that neither a broken one nor its backoff outlives an outage.
func (c *Client) attempt(ctx context.Context, address netip.Addr, run request) error {
	conn, err := c.take(address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	err = run(ctx, conn)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && c.idle[address] == nil {
		c.idle[address] = conn
	} else {
		_ = conn.Close()
	}
	return err
}

func (c *Client) take(address netip.Addr) (*grpc.ClientConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.idle[address]; conn != nil {
		delete(c.idle, address)
		return conn, nil
	}
	return grpc.NewClient("passthrough:///"+net.JoinHostPort(address.String(), c.port),
		grpc.WithTransportCredentials(c.credentials),
		grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: connectTimeout}))
}
