package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const day = 24 * time.Hour

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("want an error with %q, got %v", part, err)
	}
}

// host is a control-plane node in a directory, with a clock of its own.
type host struct {
	nodeFiles
	t       *testing.T
	cluster config.Cluster
	clock   time.Time
}

func emptyHost(t *testing.T, cluster config.Cluster, clock time.Time) *host {
	h := &host{nodeFiles: filesOf(nodestate.Node{Root: t.TempDir()}), t: t, cluster: cluster, clock: clock}
	h.now = func() time.Time { return h.clock }
	return h
}

// newHost renders and installs a node, around the keys that it is given as join and recover do.
func newHost(t *testing.T, name string, keys map[string][]byte) *host {
	cluster := config.Cluster{Node: config.Node{Name: name, Addresses: []string{"192.0.2.10"}}}
	cluster.Default(config.Host{})
	h, assets := emptyHost(t, cluster, time.Now().Truncate(time.Second)), t.TempDir()
	for path, content := range keys {
		testutil.NoError(t, fsutil.WriteFile(filepath.Join(assets, assetdir.TLSDir, path), content, privateMode))
	}
	testutil.NoError(t, assetdir.Rebuild(t.Context(), assets, cluster, h.clock))
	_, err := assetdir.Open(assets)
	testutil.NoError(t, err)
	testutil.NoError(t, os.CopyFS(h.Path(nodestate.PKIDir), os.DirFS(filepath.Join(assets, assetdir.TLSDir))))
	testutil.NoError(t, os.CopyFS(h.Path(nodestate.KubernetesDir), os.DirFS(filepath.Join(assets, assetdir.AuthDir))))
	testutil.NoError(t, os.MkdirAll(h.Path(nodestate.KubeletPKIDir), 0o700))
	testutil.NoError(t, os.Rename(h.Path(nodestate.KubernetesDir+"/kubelet-client.pem"), h.Path(nodestate.KubeletPKIDir+"/first.pem")))
	testutil.NoError(t, os.Symlink("first.pem", h.Path(nodestate.KubeletClientCert)))
	// Only the serving certificate is still to be made.
	testutil.NoError(t, os.Symlink("none.pem", h.Path(nodestate.KubeletServerCert)))
	testutil.NoError(t, h.renewBefore(cluster, time.Time{}))
	return h
}

func (h *host) clone() *host {
	twin := emptyHost(h.t, h.cluster, h.clock)
	testutil.NoError(h.t, os.CopyFS(twin.Root, os.DirFS(h.Root)))
	return twin
}

func (h *host) file(path string) []byte {
	h.t.Helper()
	data, err := os.ReadFile(h.Path(path))
	testutil.NoError(h.t, err)
	return data
}

func (h *host) put(path string, data []byte) {
	testutil.NoError(h.t, os.WriteFile(h.Path(path), data, privateMode))
}

// below maps each file's path below dir to its content.
func (h *host) below(dir string) map[string][]byte {
	found := map[string][]byte{}
	testutil.NoError(h.t, fs.WalkDir(os.DirFS(h.Path(dir)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[path] = h.file(filepath.Join(dir, path))
		}
		return err
	}))
	return found
}

// unchangedBy fails the test if do writes anything.
func (h *host) unchangedBy(what string, do func()) {
	h.t.Helper()
	before := h.below("/")
	do()
	if !reflect.DeepEqual(before, h.below("/")) {
		h.t.Errorf("%s changed the node's files", what)
	}
}

// killedIn runs do, and returns the node as a kill after each change would have left it.
func (h *host) killedIn(do func(*host) error) (states []*host) {
	h.t.Helper()
	plain := h.change
	h.change = func(change func() error) error {
		err := change()
		states = append(states, h.clone())
		return err
	}
	testutil.NoError(h.t, do(h))
	h.change = plain
	return states
}

func (h *host) boot() []string {
	h.t.Helper()
	renewed, err := h.renewDue(h.cluster)
	testutil.NoError(h.t, err)
	return renewed
}

func (h *host) pair(path string) pki.Pair {
	h.t.Helper()
	leaves := h.leaves(h.cluster)
	pair, err := leaves[slices.IndexFunc(leaves, func(l leaf) bool { return l.path == path })].load()
	testutil.NoError(h.t, err)
	return pair
}

// handshake connects a client and a server, each of which verifies the other.
func handshake(now time.Time, client pki.Pair, roots []byte, name string, server pki.Pair, clientCAs []byte) error {
	configure := func(own pki.Pair, trusted []byte) (*tls.Config, error) {
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM(trusted)
		cert, err := tls.X509KeyPair(own.Cert, own.Key)
		return &tls.Config{
			Certificates: []tls.Certificate{cert}, RootCAs: pool, ClientCAs: pool, ServerName: name, ClientAuth: tls.RequireAndVerifyClientCert,
			SessionTicketsDisabled: true, CurvePreferences: []tls.CurveID{tls.CurveP256}, Time: func() time.Time { return now },
		}, err
	}
	asClient, clientErr := configure(client, roots)
	asServer, serverErr := configure(server, clientCAs)
	if err := errors.Join(clientErr, serverErr); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	served := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			err = errors.Join(tls.Server(conn, asServer).HandshakeContext(context.Background()), conn.Close())
		}
		served <- err
	}()
	conn, err := (&tls.Dialer{Config: asClient}).DialContext(context.Background(), "tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return <-served
}

// reaches makes each connection that h's programs make to those of server.
func (h *host) reaches(server *host) error {
	var problems []error
	connect := func(from string, roots []byte, to, ca string) {
		if err := handshake(h.clock, h.pair(from), roots, server.cluster.Node.Name, server.pair(to), server.file(inPKI(ca))); err != nil {
			problems = append(problems, fmt.Errorf("%s to %s: %w", from, to, err))
		}
	}
	for _, user := range assetdir.Users(h.cluster) {
		loaded, err := clientcmd.RESTConfigFromKubeConfig(h.file(kubeconfigPath(user)))
		testutil.NoError(h.t, err)
		connect(kubeconfigPath(user), loaded.CAData, inPKI("apiserver.crt"), "ca.crt")
	}
	connect(nodestate.KubeletClientCert, h.file(nodestate.CAFile), inPKI("apiserver.crt"), "ca.crt")
	connect(inPKI("apiserver-kubelet-client.crt"), h.file(nodestate.CAFile), nodestate.KubeletServerCert, "ca.crt")
	connect(inPKI("front-proxy-client.crt"), h.file(nodestate.CAFile), inPKI("apiserver.crt"), "front-proxy-ca.crt")
	connect(inPKI("apiserver-etcd-client.crt"), h.file(inPKI("etcd/ca.crt")), inPKI("etcd/server.crt"), "etcd/ca.crt")
	connect(inPKI("etcd/healthcheck-client.crt"), h.file(inPKI("etcd/ca.crt")), inPKI("etcd/server.crt"), "etcd/ca.crt")
	connect(inPKI("etcd/peer.crt"), h.file(inPKI("etcd/ca.crt")), inPKI("etcd/peer.crt"), "etcd/ca.crt")
	signer := h.file(inPKI(pki.SignerFile))
	_, err := tls.X509KeyPair(signer, h.file(inPKI("ca.key")))
	if err != nil || len(pki.Certificates(signer)) != 1 || !pki.SameCertificate(signer, h.file(nodestate.CAFile)) {
		problems = append(problems, errors.Join(errors.New("the controller manager cannot sign"), err))
	}
	return errors.Join(problems...)
}

// worker keeps only what a worker has.
func (h *host) worker() *host {
	w := h.clone()
	testutil.NoError(h.t, os.RemoveAll(w.Path(nodestate.KubernetesDir)))
	testutil.NoError(h.t, w.write(nodestate.CAFile, h.file(nodestate.CAFile), publicMode))
	return w
}
