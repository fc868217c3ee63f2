package peer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// nextKeysPath is followed by the ID of a rotation.
const nextKeysPath = "/v1/next-keys/"

// NextKeys are the new certificate authorities of a CA rotation, or the new keys of a key rotation.
type NextKeys struct {
	Rotation string `json:"rotation"`
	// Authorities are by the file names of pki.Trees.
	Authorities map[string]pki.Pair `json:"authorities"`
	// Cross is the next pki.CrossFile.
	Cross []byte `json:"cross"`
	// TokenKey signs ServiceAccounts' tokens, and EncryptionKey encrypts Secrets.
	TokenKey      []byte `json:"tokenKey,omitempty"`
	EncryptionKey []byte `json:"encryptionKey,omitempty"`
}

// NextKeysFile returns the file that holds the NextKeys on a control-plane node during a rotation. It lies
// outside pkiDir, because the API server can read all of that directory.
func NextKeysFile(pkiDir string) statefile.File[NextKeys] {
	return statefile.File[NextKeys]{Dir: statefile.Dir{filepath.Join(filepath.Dir(pkiDir), "next-ca")}, Name: "keys.json", Version: 1}
}

// isControlPlaneCert reports whether cert is the API server's kubelet client certificate. Only control-plane
// nodes have one, and no kubelet can request one.
func isControlPlaneCert(cert *x509.Certificate) bool {
	return cert.Subject.CommonName == pki.KubeletAPIClientName
}

// routeByClientCert returns the server's handler. A control-plane certificate reaches only the next keys and the
// announcement of a recovery. A node's certificate reaches only files.
func routeByClientCert(files http.Handler, file statefile.File[NextKeys], announced func(address string)) http.Handler {
	controlPlane := http.NewServeMux()
	controlPlane.Handle("POST "+recoveredPath+"{address}", recoveredHandler(announced))
	controlPlane.HandleFunc("GET "+nextKeysPath+"{rotation...}", func(w http.ResponseWriter, r *http.Request) {
		switch next, err := file.Read(); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			http.Error(w, "the keys cannot be read", http.StatusInternalServerError)
		case err != nil || next.Rotation != r.PathValue("rotation"):
			http.NotFound(w, r)
		default:
			_ = json.NewEncoder(w).Encode(next) // the client sees an answer that is cut short
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isControlPlaneCert(r.TLS.PeerCertificates[0]) {
			controlPlane.ServeHTTP(w, r)
		} else {
			files.ServeHTTP(w, r)
		}
	})
}

// ControlPlaneClient returns a Client that may ask for NextKeys and announce a recovery, and nothing else.
func ControlPlaneClient(addresses []string, pkiDir string) (Client, error) {
	roots, err := certutil.NewPool(filepath.Join(pkiDir, filepath.Base(nodestate.CAFile)))
	if err != nil {
		return Client{}, err
	}
	stem := filepath.Join(pkiDir, pki.KubeletAPIClient)
	own, err := tls.LoadX509KeyPair(stem+".crt", stem+".key")
	if err != nil {
		return Client{}, hint.Errorf("%s.crt and its key: %w", stem, err).Fix("run 'bootlet certs renew --local'")
	}
	return Client{Addresses: addresses, TLS: &tls.Config{RootCAs: roots, ServerName: "kubernetes", Certificates: []tls.Certificate{own}}}, nil
}

// NextKeys returns a rotation's keys from the first node whose answer passes check.
func (c Client) NextKeys(ctx context.Context, rotation string, check func(NextKeys) error) (NextKeys, error) {
	var next NextKeys
	err := c.askAll(ctx, http.MethodGet, nextKeysPath+rotation, func(_ http.RoundTripper, _ *url.URL, body []byte) error {
		next = NextKeys{}
		// A decoder's error might quote a key.
		if json.Unmarshal(body, &next) != nil {
			return errors.New("its answer does not hold keys")
		}
		return check(next)
	})
	if err != nil {
		return NextKeys{}, fmt.Errorf("ask the control-plane nodes for the next keys: %w", err)
	}
	return next, nil
}

// recoveredPath is followed by the IP address of a control-plane node of a recovered cluster.
const recoveredPath = "/v1/recovered/"

// recoveredHandler calls announced with the address that another control-plane node has sent.
func recoveredHandler(announced func(address string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		address, err := netip.ParseAddr(r.PathValue("address"))
		if err != nil {
			http.Error(w, "a server is named by its IP address", http.StatusBadRequest)
			return
		}
		announced(address.String())
	}
}

// AnnounceRecovery sends the address of a recovered cluster's server to the nodes, and returns once one has
// accepted it. It needs a ControlPlaneClient.
func (c Client) AnnounceRecovery(ctx context.Context, server string) error {
	return c.askAll(ctx, http.MethodPost, recoveredPath+server, func(http.RoundTripper, *url.URL, []byte) error { return nil })
}
