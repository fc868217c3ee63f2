package peer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const kubelet = "the bytes of a kubelet, in some number"

func write(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	testutil.NoError(t, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), content, 0o600)))
	return filepath.Join(dir, name)
}

func newStore(t *testing.T) store.Store { return store.New(statefile.Dir{t.TempDir()}) }

// cluster has control-plane nodes that share a port, each on a loopback address of its own.
type cluster struct {
	t         *testing.T
	ca        pki.Authority
	port      uint16
	addresses []string
}

func newCluster(t *testing.T) *cluster {
	key, err := pki.NewKey()
	testutil.NoError(t, err)
	ca, err := pki.NewAuthority("test", key, time.Now().Add(-24*time.Hour), 48*time.Hour)
	testutil.NoError(t, err)
	return &cluster{t: t, ca: ca}
}

// listen adds a node that accepts connections and says nothing.
func (c *cluster) listen() net.Listener {
	ip := netip.AddrFrom4([4]byte{127, 0, 0, byte(2 + len(c.addresses))})
	listener, err := new(net.ListenConfig).Listen(c.t.Context(), "tcp", netip.AddrPortFrom(ip, c.port).String())
	testutil.NoError(c.t, err)
	c.t.Cleanup(func() { _ = listener.Close() })
	c.port, c.addresses = listener.Addr().(*net.TCPAddr).AddrPort().Port(), append(c.addresses, ip.String())
	return listener
}

func (c *cluster) issue(profile pki.Profile, at time.Time) pki.Pair {
	pair, err := c.ca.Ensure(pki.Pair{}, profile, at, time.Hour)
	testutil.NoError(c.t, err)
	return pair
}

func (c *cluster) writePKI(dir string) {
	profile := pki.Profile{Name: "kube-apiserver", Hosts: []string{"kubernetes"}, Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	pair := c.issue(profile, time.Now())
	write(c.t, dir, "ca.crt", c.ca.Cert)
	write(c.t, dir, "apiserver.crt", pair.Cert)
	write(c.t, dir, "apiserver.key", pair.Key)
}

type controlPlane struct {
	*fileServer
	pkiDir    string
	announced chan string
}

func (c *cluster) addNode() controlPlane {
	n := controlPlane{newFileServer(slog.New(slog.DiscardHandler), nodestate.Node{Root: c.t.TempDir()}), c.t.TempDir(), make(chan string, 8)}
	n.store, n.provenFile.Dir = newStore(c.t), statefile.Dir{c.t.TempDir()}
	n.queueTimeout, n.bundleDir = time.Millisecond, c.t.TempDir()
	n.fetcher.upstream = upstream{daemonSets: func(context.Context) ([]appsv1.DaemonSet, error) { return nil, nil }}
	c.writePKI(n.pkiDir)
	listener, stopped := c.listen(), make(chan error)
	announced := func(address string) { n.announced <- address }
	go func() { stopped <- serve(c.t.Context(), listener, n.pkiDir, n.fileServer, announced) }()
	c.t.Cleanup(func() { testutil.NoError(c.t, <-stopped) })
	return n
}

// addFaultyNode adds one that has the cluster's keys but answers as handler does.
func (c *cluster) addFaultyNode(handler http.HandlerFunc) {
	dir := c.t.TempDir()
	c.writePKI(dir)
	config, err := serverTLS(dir)
	testutil.NoError(c.t, err)
	server, listener := &http.Server{Handler: handler}, tls.NewListener(c.listen(), config)
	go func() { _ = server.Serve(listener) }()
	c.t.Cleanup(func() { _ = server.Close() })
}

func (n controlPlane) prove(t *testing.T) (sha string) {
	sha, err := n.store.Add(strings.NewReader(kubelet), "")
	testutil.NoError(t, err)
	testutil.NoError(t, n.provenFile.Write(nodestate.ProvenKubelets{Revisions: []nodestate.Revision{
		{Version: "v1.34.3", SHA256: sha, Args: []string{"--v=2"}}, {Version: "v1.33.0", SHA256: strings.Repeat("0", 64)},
	}}))
	return sha
}

func worker() pki.Profile { return pki.Client("system:node:worker", "system:nodes") }

func (c *cluster) client() Client {
	dir, pair := c.t.TempDir(), c.issue(worker(), time.Now())
	config, err := nodeTLS(write(c.t, dir, "ca", c.ca.Cert), write(c.t, dir, "client", slices.Concat(pair.Cert, pair.Key)), time.Now())
	testutil.NoError(c.t, err)
	return Client{Addresses: c.addresses, TLS: config, port: c.port, connectTimeout: time.Minute}
}

// request goes to the first node, with a worker's certificate.
func (c *cluster) request(method, path, byteRange string) (status int, body string) {
	client := c.client()
	transport, err := client.transport()
	testutil.NoError(c.t, err)
	target, err := client.url(c.addresses[0], path)
	testutil.NoError(c.t, err)
	request, err := http.NewRequestWithContext(c.t.Context(), method, target.String(), nil)
	testutil.NoError(c.t, err)
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	response, err := transport.RoundTrip(request)
	testutil.NoError(c.t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	testutil.NoError(c.t, err)
	return response.StatusCode, string(data)
}
