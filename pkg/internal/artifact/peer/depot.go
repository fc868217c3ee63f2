// Package peer lets control-plane nodes hand their kubelets to the cluster's other nodes.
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
)

const (
	// requestTimeout bounds a handshake, a request, and an answer other than a kubelet.
	requestTimeout = 15 * time.Second
	maxConnections = 256
)

// Proven is the kubelet that a node has last proven.
type Proven struct {
	Version string   `json:"version"`
	SHA256  string   `json:"sha256"`
	Arch    string   `json:"arch"`
	Args    []string `json:"args,omitempty"`
}

// Serve offers this node's kubelets on node.DepotPort, under its API server's certificate. It returns nil when ctx ends.
// announced hears each address at which, as another control-plane node says, a recovered cluster runs.
func Serve(ctx context.Context, node nodestate.Node, log *slog.Logger, announced func(address string)) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+strconv.Itoa(nodestate.DepotPort))
	if err != nil {
		return hint.Errorf("cannot offer kubelets to other nodes: %w", err).
			Fix("stop whatever else listens on port %d", nodestate.DepotPort)
	}
	return serve(ctx, listener, node.Path(nodestate.PKIDir), newShelf(log, node), announced)
}

func serve(ctx context.Context, listener net.Listener, pkiDir string, s *shelf, announced func(address string)) error {
	server := &http.Server{
		Handler:        byCaller(s.handler(), NextKeysFile(pkiDir), announced),
		ReadTimeout:    requestTimeout,
		WriteTimeout:   requestTimeout,
		MaxHeaderBytes: 8 << 10,
		// Anyone who can reach the port can fail a handshake, and must not fill the log by it.
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	// Each request then shows a certificate that is valid now.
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

// serverTLS is read for each handshake, so renewed certificates count at once.
func serverTLS(pkiDir string) (*tls.Config, error) {
	members, err := certutil.NewPool(filepath.Join(pkiDir, filepath.Base(nodestate.CAFile)))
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
		ClientCAs:              members,
		ClientAuth:             tls.RequireAndVerifyClientCert,
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if isControlPlane(state.PeerCertificates[0]) {
				return nil
			}
			return checkMember(state.PeerCertificates[0])
		},
	}, nil
}

func checkMember(cert *x509.Certificate) error {
	name, isNode := strings.CutPrefix(cert.Subject.CommonName, names.NodeUserPrefix)
	if !isNode || name == "" || !slices.Contains(cert.Subject.Organization, names.NodesGroup) {
		return errors.New("the client's certificate is not a node's")
	}
	return nil
}
