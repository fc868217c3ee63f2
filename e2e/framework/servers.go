//go:build e2e

package framework

import (
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"testing"
	"time"
)

// Serve runs an HTTP server at the lab's gateway until the test ends, and returns its host and port as this node reaches it.
func (n *Node) Serve(t *testing.T, handler http.Handler) string {
	t.Helper()
	listener, err := n.Lab.Listen(t.Context(), netip.AddrPortFrom(n.Gateway(), 0))
	Must(t, err)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

// ForwardTo returns a handler that passes each request on to a port of the lab's gateway.
func (n *Node) ForwardTo(port uint16) http.Handler {
	target := &url.URL{Scheme: "http", Host: netip.AddrPortFrom(n.Gateway(), port).String()}
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: &http.Transport{DialContext: n.Lab.DialContext},
	}
}
