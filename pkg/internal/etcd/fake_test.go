package etcd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/bootlet/bootlet/pkg/internal/pki"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fakeCluster has members 1 to 3 at 127.0.0.1 to 127.0.0.3, which answer as etcd 3.6 does.
type fakeCluster struct {
	port, keyDir string
	servers      map[uint64]*grpc.Server

	mu      sync.Mutex
	members []*pb.Member
	// listed and changed record who was asked.
	listed, changed []uint64
	leaderless      map[uint64]bool
	// refusal, if set, answers each change.
	refusal error
}

func newFakeCluster(t *testing.T) *fakeCluster {
	addresses := []string{"127.0.0.1", "127.0.0.2", "127.0.0.3"}
	c := &fakeCluster{keyDir: t.TempDir(), servers: map[uint64]*grpc.Server{}, leaderless: map[uint64]bool{}}
	ca := must(pki.NewAuthority("etcd-ca", must(pki.NewKey()), time.Now(), time.Hour))
	client := must(ca.Ensure(pki.Pair{}, pki.Client("test"), time.Now(), time.Hour))
	for name, data := range map[string][]byte{
		"ca.crt": ca.Cert, "ca.key": ca.Key, "healthcheck-client.crt": client.Cert, "healthcheck-client.key": client.Key,
	} {
		if err := os.WriteFile(filepath.Join(c.keyDir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	serving := must(ca.Ensure(pki.Pair{}, pki.Profile{Name: "etcd", Hosts: addresses}, time.Now(), time.Hour))
	config := &tls.Config{
		Certificates: []tls.Certificate{must(tls.X509KeyPair(serving.Cert, serving.Key))},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(),
	}
	config.ClientCAs.AppendCertsFromPEM(ca.Cert)
	for i, address := range addresses {
		c.members = append(c.members, &pb.Member{ID: uint64(i + 1), Name: "at-" + address, PeerURLs: []string{peerURL(address)}})
	}
	for i, listener := range c.listen(t, addresses) {
		m := &fakeMember{cluster: c, id: uint64(i + 1)}
		server := grpc.NewServer(grpc.Creds(credentials.NewTLS(config)), grpc.UnaryInterceptor(m.intercept))
		pb.RegisterClusterServer(server, m)
		pb.RegisterMaintenanceServer(server, m)
		pb.RegisterKVServer(server, m)
		c.servers[m.id] = server
		accepting := make(chan struct{})
		go func() { _ = server.Serve(notifyingListener{listener, sync.OnceFunc(func() { close(accepting) })}) }()
		// Until the server has taken the listener, Stop leaves the port open.
		<-accepting
		t.Cleanup(server.Stop)
	}
	return c
}

// notifyingListener calls notify before each Accept.
type notifyingListener struct {
	net.Listener
	notify func()
}

func (l notifyingListener) Accept() (net.Conn, error) {
	l.notify()
	return l.Listener.Accept()
}

// listen finds a port that is free at all the addresses.
func (c *fakeCluster) listen(t *testing.T, addresses []string) (listeners []net.Listener) {
	for failures := 0; len(listeners) < len(addresses); {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(addresses[len(listeners)], c.port))
		if err != nil {
			if failures++; failures > 10 {
				t.Fatal(err)
			}
			listeners, c.port = nil, ""
			continue
		}
		t.Cleanup(func() { _ = listener.Close() })
		_, c.port, _ = net.SplitHostPort(listener.Addr().String())
		listeners = append(listeners, listener)
	}
	return listeners
}

func (c *fakeCluster) dial(t *testing.T, addresses ...string) *Client {
	client := must(dial(addresses, c.port, c.keyDir))
	t.Cleanup(client.Close)
	return client
}

func (c *fakeCluster) locked(run func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	run()
}

type fakeMember struct {
	pb.UnimplementedClusterServer
	pb.UnimplementedMaintenanceServer
	pb.UnimplementedKVServer
	cluster *fakeCluster
	id      uint64
}

func (m *fakeMember) intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	c := m.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	switch request.(type) {
	case *pb.StatusRequest, *pb.RangeRequest:
		return handle(ctx, request)
	case *pb.MemberListRequest:
		c.listed = append(c.listed, m.id)
	default:
		if c.changed = append(c.changed, m.id); c.refusal != nil {
			return nil, c.refusal
		}
	}
	if slices.ContainsFunc(c.members, func(other *pb.Member) bool { return other.ID == m.id && other.IsLearner }) {
		return nil, rpctypes.ErrGRPCNotSupportedForLearner
	}
	return handle(ctx, request)
}

func (m *fakeMember) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	answer := &pb.StatusResponse{Header: &pb.ResponseHeader{MemberId: m.id, Revision: int64(10 * m.id)}}
	if !m.cluster.leaderless[m.id] {
		answer.Leader = 1
	}
	return answer, nil
}

func (m *fakeMember) MemberList(_ context.Context, r *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	if r.Linearizable && m.cluster.leaderless[m.id] {
		return nil, rpctypes.ErrGRPCNoLeader
	}
	return &pb.MemberListResponse{Header: &pb.ResponseHeader{MemberId: m.id}, Members: slices.Clone(m.cluster.members)}, nil
}

func (m *fakeMember) MemberAdd(_ context.Context, r *pb.MemberAddRequest) (*pb.MemberAddResponse, error) {
	c := m.cluster
	if slices.ContainsFunc(c.members, (*pb.Member).GetIsLearner) {
		return nil, rpctypes.ErrGRPCTooManyLearners
	}
	c.members = append(c.members, &pb.Member{ID: uint64(len(c.members) + 1), PeerURLs: r.PeerURLs, IsLearner: r.IsLearner})
	return &pb.MemberAddResponse{Members: slices.Clone(c.members)}, nil
}

func (m *fakeMember) MemberPromote(_ context.Context, r *pb.MemberPromoteRequest) (*pb.MemberPromoteResponse, error) {
	for i, other := range m.cluster.members {
		if other.ID == r.ID {
			m.cluster.members[i] = &pb.Member{ID: other.ID, Name: other.Name, PeerURLs: other.PeerURLs}
			return &pb.MemberPromoteResponse{}, nil
		}
	}
	return nil, rpctypes.ErrGRPCMemberNotFound
}

func (m *fakeMember) MemberRemove(_ context.Context, r *pb.MemberRemoveRequest) (*pb.MemberRemoveResponse, error) {
	m.cluster.members = slices.DeleteFunc(m.cluster.members, func(other *pb.Member) bool { return other.ID == r.ID })
	return &pb.MemberRemoveResponse{}, nil
}
