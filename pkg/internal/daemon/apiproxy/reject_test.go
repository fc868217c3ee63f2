package apiproxy

import (
	"crypto/tls"
	"log/slog"
	"net"
	"testing"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

func TestAClientWithNoServerGetsAnErrorThatIsNotRetried(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := newProxy(slog.New(slog.DiscardHandler), func() (backendSet, error) { return backendSet{}, nil }, nil)
	go p.serve(t.Context(), listener)
	dialer := tls.Dialer{Config: &tls.Config{ServerName: "kubernetes"}}
	_, err = dialer.DialContext(t.Context(), "tcp", listener.Addr().String())
	if err == nil || utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) {
		t.Errorf("got %v", err)
	}
}
