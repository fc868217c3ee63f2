package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
)

// A dead host costs connectTimeout, and a hung member attemptTimeout.
const connectTimeout, attemptTimeout = 2 * time.Second, 5 * time.Second

const targetPrefix = "passthrough:///"

// Client asks whichever member answers. Each call makes one bounded attempt per address; callers retry.
// It may be used from several goroutines.
type Client struct {
	credentials credentials.TransportCredentials
	// port is where members serve clients. It is empty for an external etcd, of which only the named endpoints are used.
	port string

	mu sync.Mutex
	// addresses are each a host and port, and begin with the one that answered last.
	addresses []string
	idle      map[string]*grpc.ClientConn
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
	for _, ip := range addresses {
		if address := c.at(ip); c.port != "" && !slices.Contains(c.addresses, address) {
			c.addresses = append(c.addresses, address)
		}
	}
}

func (c *Client) at(ip netip.Addr) string { return net.JoinHostPort(ip.String(), c.port) }

func (c *Client) prefer(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addresses = slices.Insert(slices.DeleteFunc(c.addresses, func(a string) bool { return a == address }), 0, address)
}

func (c *Client) untried(tried map[string]bool) (string, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, address := range c.addresses {
		if !tried[address] {
			return address, true
		}
	}
	return "", false
}

type request func(context.Context, *grpc.ClientConn) error

// refusal is an answer that every member would give.
type refusal struct{ error }

// anywhere tries the addresses in turn, those learned on the way too, until one carries out the request or refuses it.
func (c *Client) anywhere(ctx context.Context, what string, run request) error {
	var failures memberErrors
	tried := map[string]bool{}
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
		failures = append(failures, memberError{address, err})
	}
	return fmt.Errorf("etcd did not %s: %w", what, failures)
}

// attempt keeps a connection only while it works, so that neither a broken one nor its backoff outlives an outage.
func (c *Client) attempt(ctx context.Context, address string, run request) error {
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

func (c *Client) take(address string) (*grpc.ClientConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.idle[address]; conn != nil {
		delete(c.idle, address)
		return conn, nil
	}
	return grpc.NewClient(targetPrefix+address,
		grpc.WithTransportCredentials(c.credentials),
		grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: connectTimeout}))
}
