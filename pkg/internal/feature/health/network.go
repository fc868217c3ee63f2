package health

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
)

// The errors of this file name no source port. A node publishes its results whenever their text changes.

const (
	// apiServiceName is the name that the DNS checks look up, in the cluster's domain.
	apiServiceName = "kubernetes.default"
	// strictLookups is how many lookups in a row make it unlikely that one of a few endpoints does not answer.
	strictLookups = 50
)

// reachAPIService connects to the API's Service at a host and port. Each call makes a new connection, since an open one
// outlives the rules that made it.
func reachAPIService(ctx context.Context, timeout time.Duration, address string) error {
	// Nothing is sent. The handshake only keeps the API server from logging a broken one.
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}
	err := anyAttempt(ctx, timeout, func(ctx context.Context) error {
		conn, err := dialer.DialContext(ctx, "tcp", address)
		if err == nil {
			_ = conn.Close()
		} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
			return errno
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the Service default/kubernetes at %s: %w", address, err)
	}
	return nil
}

// resolve looks up a name at the DNS server with that host and port, or else as /etc/resolv.conf says. The answer must include
// the address want.
func resolve(ctx context.Context, timeout time.Duration, server, name, want string) error {
	return anyAttempt(ctx, timeout, func(ctx context.Context) error { return resolveOnce(ctx, server, name, want) })
}

// resolveOnce is one attempt of resolve.
func resolveOnce(ctx context.Context, server, name, want string) error {
	// It asks for one family only. Each query may go to a pod that has just died, and an attempt needs all its answers.
	family := "ip4"
	if strings.Contains(want, ":") {
		family = "ip6"
	}
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, configured string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, cmp.Or(server, configured))
	}}
	found, err := resolver.LookupNetIP(ctx, family, name)
	var addresses []string
	for _, address := range found {
		addresses = append(addresses, address.Unmap().String())
	}
	failure, _ := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil && !slices.Contains(addresses, want):
		slices.Sort(addresses)
		return fmt.Errorf("the answer is %s, and not %s", strings.Join(addresses, " and "), want)
	case failure == nil || failure.IsTimeout:
		return err
	case failure.IsNotFound:
		return errors.New("the server does not know the name")
	}
	return errors.New("the query is refused or fails")
}

// resolveAt asks the DNS server at an IP address for the API's Service, by its full name. With strict, many more lookups must all pass.
func resolveAt(ctx context.Context, timeout time.Duration, ip, domain, want string, strict bool) error {
	server, name := net.JoinHostPort(ip, "53"), apiServiceName+".svc."+strings.TrimSuffix(domain, ".")
	err := resolve(ctx, timeout, server, name+".", want)
	if err == nil && strict {
		err = resolveEveryTime(ctx, timeout, server, name+".", want)
	}
	if err != nil {
		return fmt.Errorf("looking up %s at %s: %w", name, ip, err)
	}
	return nil
}

// resolveEveryTime repeats a lookup, and fails if any does. One answer does not show that each of a Service's endpoints answers.
func resolveEveryTime(ctx context.Context, timeout time.Duration, server, name, want string) error {
	for range strictLookups {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		err := resolveOnce(ctx, server, name, want)
		cancel()
		if err != nil {
			return errors.New("some lookups fail, as when one of the Service's endpoints is gone")
		}
	}
	return nil
}

// checkPaths tests the pod network along each path. Only a node that answers at its own address counts: another may be down.
func checkPaths(ctx context.Context, timeout time.Duration, paths []podnet.Path) checks.Result {
	var runs []func() checks.Result
	for _, path := range paths {
		runs = append(runs, func() checks.Result {
			nodeErr := make(chan error, 1)
			go func() { nodeErr <- anyAttempt(ctx, timeout, path.PingNode) }()
			if anyAttempt(ctx, timeout, path.PingPods) == nil {
				return checks.PodNetwork.From(nil)
			} else if <-nodeErr != nil {
				return checks.PodNetwork.Result(checks.Unknown, "the node at %s answers no ping", path.Node)
			}
			return checks.PodNetwork.Result(checks.Failing,
				"the node at %s answers a ping, but its pod range at %s does not answer one of %d bytes", path.Node, path.To, path.MTU)
		})
	}
	results := inParallel(runs...)
	return slices.Concat(results.With(checks.Failing), results.With(checks.OK), results)[0]
}
