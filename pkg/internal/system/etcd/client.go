package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// connectTimeout bounds the wait for a host that is down, and attemptTimeout that for a member that hangs.
const connectTimeout, attemptTimeout = 2 * time.Second, 5 * time.Second

// maxResponse bounds what one read may return.
const maxResponse = 32 << 20

// Client sends each request to one member after another, until one answers. Callers retry.
// It holds no connection between calls, and may be used from several goroutines.
//
// etcd's own balancer is not used, because bootlet must know which member said what: that one has no leader,
// that another is down, or that the one which answers is the one to be removed.
type Client struct {
	tls *tls.Config
	// port is where members serve clients. It is empty for an external etcd, of which only the named endpoints are used.
	port string

	mu sync.Mutex
	// addresses are each a host and port, and begin with the one that answered last.
	addresses []string
}

// addAddresses adds members to try, after those that are known.
func (c *Client) addAddresses(addresses ...netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ip := range addresses {
		if address := c.hostPort(ip); c.port != "" && !slices.Contains(c.addresses, address) {
			c.addresses = append(c.addresses, address)
		}
	}
}

func (c *Client) hostPort(ip netip.Addr) string { return net.JoinHostPort(ip.String(), c.port) }

// prefer makes address the first to be tried.
func (c *Client) prefer(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addresses = slices.Insert(slices.DeleteFunc(c.addresses, func(a string) bool { return a == address }), 0, address)
}

// postpone makes address the last to be tried.
func (c *Client) postpone(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addresses = append(slices.DeleteFunc(c.addresses, func(a string) bool { return a == address }), address)
}

// nextAddress returns the first address that is not in tried.
func (c *Client) nextAddress(tried map[string]bool) (string, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, address := range c.addresses {
		if !tried[address] {
			return address, true
		}
	}
	return "", false
}

// request is run with a client of one member. It marks an error that every member would give with wait.Permanent.
type request func(context.Context, *clientv3.Client) error

// onAnyMember tries the addresses in turn, those learned on the way too, until one carries out the request or refuses it.
func (c *Client) onAnyMember(ctx context.Context, what string, run request) error {
	var failures memberErrors
	tried := map[string]bool{}
	for address, ok := c.nextAddress(tried); ok; address, ok = c.nextAddress(tried) {
		tried[address] = true
		switch err := c.onMember(ctx, address, run); {
		case err == nil:
			c.prefer(address)
			return nil
		case wait.IsPermanent(err):
			c.prefer(address)
			// The mark is dropped: the caller may still want to try again later.
			return fmt.Errorf("etcd did not %s: %w", what, errors.Unwrap(err))
		case ctx.Err() != nil:
			return fmt.Errorf("etcd did not %s: %w", what, ctx.Err())
		default:
			failures = append(failures, memberError{address, err})
		}
	}
	return fmt.Errorf("etcd did not %s: %w", what, failures)
}

// onMember runs a request once, on a new connection to the member at address.
func (c *Client) onMember(ctx context.Context, address string, run request) error {
	member, err := c.connect(address)
	if err != nil {
		return err
	}
	defer func() { _ = member.Close() }()
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return run(ctx, member)
}

// connect returns a client of one member that neither retries nor uses an HTTP proxy.
func (c *Client) connect(address string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{
		Endpoints:          []string{"https://" + address},
		TLS:                c.tls,
		MaxUnaryRetries:    1,
		MaxCallRecvMsgSize: maxResponse,
		Logger:             zap.NewNop(),
		DialOptions: []grpc.DialOption{
			grpc.WithNoProxy(),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: connectTimeout}),
			grpc.WithChainUnaryInterceptor(failFast),
		},
	})
}

// failFast returns a refused connection or a bad certificate as the error. etcd's client would wait for its deadline instead.
func failFast(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	return invoke(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(false))...)
}
