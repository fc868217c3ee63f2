package apiproxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const waitTimeout = time.Minute

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	testutil.NoError(t, wait.Until(ctx, what, 2*time.Millisecond, nil, func(context.Context) error {
		if !holds() {
			return errors.New("it is not so")
		}
		return nil
	}))
}

func newAuthority(t *testing.T) pki.Authority {
	key, err := pki.NewKey()
	testutil.NoError(t, err)
	ca, err := pki.NewAuthority("test", key, time.Now(), 24*time.Hour)
	testutil.NoError(t, err)
	return ca
}

func trust(ca pki.Authority) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca.Cert)
	return &tls.Config{RootCAs: roots, ServerName: "kubernetes", NextProtos: []string{"h2", "http/1.1"}}
}

func listen(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testutil.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// What a fake server does in place of answering a probe with a status.
const (
	staySilent = -iota
	hangUpOnce
)

// apiServer answers probes as told. Any other request gets its address, and is then held open like a watch.
type apiServer struct {
	*httptest.Server
	address                     string
	status, probes, connections atomic.Int32
}

func newAPIServer(t *testing.T, ca pki.Authority) *apiServer {
	pair, err := ca.Ensure(pki.Pair{}, pki.Profile{
		Name: "kube-apiserver", Hosts: []string{"kubernetes"}, Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, time.Now(), time.Hour)
	testutil.NoError(t, err)
	cert, err := tls.X509KeyPair(pair.Cert, pair.Key)
	testutil.NoError(t, err)
	s := new(apiServer)
	s.status.Store(http.StatusOK)
	s.Server = httptest.NewUnstartedServer(s)
	s.address, s.TLS = s.Listener.Addr().String(), &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: []string{"h2", "http/1.1"}}
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.RequestURI != "/readyz?exclude=shutdown" {
		_, _ = io.WriteString(w, s.address+"\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return
	}
	s.probes.Add(1)
	switch status := s.status.Load(); status {
	case staySilent:
		<-r.Context().Done()
	case hangUpOnce:
		s.status.Store(http.StatusOK)
		// Half an answer, after which net/http would not try again by itself.
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 2")
			_ = conn.Close()
		}
	default:
		w.WriteHeader(int(status))
	}
}
