// Package peer is the HTTPS server on which control-plane nodes serve kubelets, bundles and a CA rotation's keys to
// other nodes, and the client of that server.
package peer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/netutil"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Nodes of different versions talk to each other, so these paths keep their meaning.
const (
	provenPath   = "/v1/proven"
	kubeletsPath = "/v1/kubelets/"
	bundlesPath  = "/v1/bundles/"
)

const (
	// requestTimeout limits a handshake, a request, and any response other than a file transfer.
	requestTimeout = 15 * time.Second
	maxConnections = 256
)

// ProvenKubelet describes the kubelet that most recently passed its trial on a node.
type ProvenKubelet struct {
	Version string   `json:"version"`
	SHA256  string   `json:"sha256"`
	Arch    string   `json:"arch"`
	Args    []string `json:"args,omitempty"`
}

// Serve runs the peer server, with the API server's certificate, and returns nil when ctx ends. It calls announced
// with each address at which another control-plane node reports that a recovered cluster runs.
func Serve(ctx context.Context, node nodestate.Node, log *slog.Logger, announced func(address string)) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+strconv.Itoa(nodestate.PeerPort))
	if err != nil {
		return hint.Errorf("cannot serve kubelets to other nodes: %w", err).
			Fix("stop whatever else listens on port %d", nodestate.PeerPort)
	}
	return serve(ctx, listener, node.Path(nodestate.PKIDir), newFileServer(log, node), announced)
}

func serve(ctx context.Context, listener net.Listener, pkiDir string, s *fileServer, announced func(address string)) error {
	server := &http.Server{
		Handler:        routeByClientCert(s.handler(), NextKeysFile(pkiDir), announced),
		ReadTimeout:    requestTimeout,
		WriteTimeout:   requestTimeout,
		MaxHeaderBytes: 8 << 10,
		// Anyone who can reach the port can fail a handshake, and must not fill the log by it.
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	// Without keep-alives, each request has its own handshake, and so needs a certificate that is still valid.
	server.SetKeepAlivesEnabled(false)
	defer func() { _ = server.Close() }()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	err := server.Serve(tls.NewListener(netutil.LimitListener(listener, maxConnections), &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return serverTLS(pkiDir) },
	}))
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// serverTLS loads the server's TLS config, which accepts only nodes and the control plane. It is called for each
// handshake, so renewed certificates take effect at once.
func serverTLS(pkiDir string) (*tls.Config, error) {
	clientCAs, err := certutil.NewPool(filepath.Join(pkiDir, filepath.Base(nodestate.CAFile)))
	if err != nil {
		return nil, err
	}
	own, err := tls.LoadX509KeyPair(filepath.Join(pkiDir, "apiserver.crt"), filepath.Join(pkiDir, "apiserver.key"))
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{own},
		ClientCAs:              clientCAs,
		ClientAuth:             tls.RequireAndVerifyClientCert,
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if isControlPlaneCert(state.PeerCertificates[0]) {
				return nil
			}
			return checkNodeCert(state.PeerCertificates[0])
		},
	}, nil
}

// checkNodeCert returns an error unless cert is a kubelet's client certificate.
func checkNodeCert(cert *x509.Certificate) error {
	name, isNode := strings.CutPrefix(cert.Subject.CommonName, names.NodeUserPrefix)
	if !isNode || name == "" || !slices.Contains(cert.Subject.Organization, names.NodesGroup) {
		return errors.New("the client's certificate is not a node's")
	}
	return nil
}
