package etcd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
)

// State is what a probe has found at one address.
type State int

const (
	// Unknown means that a member may run there, and could not be asked.
	Unknown State = iota
	// Unreachable means that no connection to etcd's port is accepted.
	Unreachable
	// NoQuorum means that the member answers that it has no leader.
	NoQuorum
	// HasQuorum means that the member has served a linearizable read.
	HasQuorum
)

// ProbeResult is the State at one address, with the number of members for HasQuorum, and the reason for Unknown.
type ProbeResult struct {
	State   State
	Members int
	Err     error
}

// KeyFiles returns the content of a file by its path below the PKI directory, or nil.
type KeyFiles func(path string) []byte

// Probe asks the member at one IP address whether it has a quorum. It tries each set of keys in turn.
func Probe(ctx context.Context, address string, keys ...KeyFiles) ProbeResult {
	return probeMember(ctx, net.JoinHostPort(address, clientPort), keys)
}

func probeMember(ctx context.Context, hostPort string, keys []KeyFiles) ProbeResult {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", hostPort)
	if err != nil {
		if ctx.Err() == nil && isUnreachable(err) {
			return ProbeResult{State: Unreachable}
		}
		return ProbeResult{Err: err}
	}
	_ = conn.Close()
	failure := errors.New("there is no key of etcd's to ask it with")
	for _, files := range keys {
		config, usable := clientTLS(files, time.Now())
		if !usable {
			continue
		}
		client := &Client{tls: config, addresses: []string{hostPort}}
		members, err := client.Members(ctx)
		switch {
		case err == nil:
			return ProbeResult{State: HasQuorum, Members: len(members)}
		case IsNoLeader(err):
			return ProbeResult{State: NoQuorum}
		}
		failure = err
	}
	return ProbeResult{Err: failure}
}

// isUnreachable reports whether a dial failed because the host is off or runs no etcd, and not by a fault of this host.
func isUnreachable(err error) bool {
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return true
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.EHOSTDOWN, syscall.ENETUNREACH}, errno)
}

// clientTLS builds a TLS config from files. If they include the CA's key, it issues a client certificate in memory,
// so that a lost or expired one does not matter.
func clientTLS(files KeyFiles, now time.Time) (config *tls.Config, usable bool) {
	pair := func(name string) pki.Pair { return pki.Pair{Cert: files(name + ".crt"), Key: files(name + ".key")} }
	authority, client := pair(pki.EtcdCA), pair("etcd/healthcheck-client")
	if signer, err := pki.LoadAuthority(authority); err == nil {
		if fresh, err := signer.Issue(nil, pki.Client("kube-etcd-healthcheck-client"), now, time.Hour); err == nil {
			client = fresh
		}
	}
	roots := x509.NewCertPool()
	certificate, err := tls.X509KeyPair(client.Cert, client.Key)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}}, err == nil && roots.AppendCertsFromPEM(authority.Cert)
}
