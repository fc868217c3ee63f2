package health

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// serveDNS answers each query on loopback with that code and, for IPv4, the next of those addresses. It returns its host and port.
func serveDNS(t *testing.T, code dnsmessage.RCode, addresses ...string) string {
	t.Helper()
	conn := testutil.Must(new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for packet, i := make([]byte, 1500), 0; ; i++ {
			n, from, err := conn.ReadFrom(packet)
			var message dnsmessage.Message
			if err != nil || message.Unpack(packet[:n]) != nil {
				return
			}
			message.Response, message.Authoritative, message.RCode = true, true, code
			if question := message.Questions[0]; len(addresses) > 0 && question.Type == dnsmessage.TypeA {
				message.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: netip.MustParseAddr(addresses[i%len(addresses)]).As4()},
				}}
			}
			_, _ = conn.WriteTo(testutil.Must(message.Pack()), from)
		}
	}()
	return conn.LocalAddr().String()
}

func TestResolve(t *testing.T) {
	const name = "kubernetes.default.svc.cluster.test."
	testutil.NoError(t, resolve(t.Context(), time.Minute, serveDNS(t, dnsmessage.RCodeSuccess, "10.96.0.1"), name, "10.96.0.1"))
	for want, server := range map[string]string{
		"the answer is 10.0.0.7, and not 10.96.0.1": serveDNS(t, dnsmessage.RCodeSuccess, "10.0.0.7"),
		"the server does not know the name":         serveDNS(t, dnsmessage.RCodeNameError),
		"the query is refused or fails":             serveDNS(t, dnsmessage.RCodeServerFailure),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			testutil.ErrorContains(t, resolve(t.Context(), answerTimeout, server, name, "10.96.0.1"), want)
		})
	}
}

func TestResolveEveryTime(t *testing.T) {
	const name, want = "kubernetes.default.svc.cluster.test.", "10.96.0.1"
	testutil.NoError(t, resolveEveryTime(t.Context(), time.Minute, serveDNS(t, dnsmessage.RCodeSuccess, want), name, want))
	partly := serveDNS(t, dnsmessage.RCodeSuccess, want, want, "10.0.0.7")
	testutil.NoError(t, resolve(t.Context(), time.Minute, partly, name, want))
	testutil.ErrorContains(t, resolveEveryTime(t.Context(), time.Minute, partly, name, want), "some lookups fail")
}

func TestReachAPIService(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	address := server.Listener.Addr().String()
	testutil.NoError(t, reachAPIService(t.Context(), time.Minute, address))
	server.Close()
	// The text must not change from one try to the next, or each would be published.
	err := reachAPIService(t.Context(), answerTimeout, address)
	if !errors.Is(err, syscall.ECONNREFUSED) || err.Error() != "the Service default/kubernetes at "+address+": connection refused" {
		t.Errorf("got %v", err)
	}
}

func TestAnyAttempt(t *testing.T) {
	refused := errors.New("refused")
	hang := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	after := func(d time.Duration, err error) func(context.Context) error {
		return func(context.Context) error {
			time.Sleep(d)
			return err
		}
	}
	for name, c := range map[string]struct {
		first, others func(context.Context) error
		want          error
		took          time.Duration
	}{
		"a lost packet":          {first: hang, others: after(0, nil), took: attemptEvery},
		"a slow answer":          {first: after(time.Second, nil), others: hang, took: time.Second},
		"silence":                {first: hang, others: hang, want: errNoAnswer, took: answerTimeout},
		"a refusal, and silence": {first: after(0, refused), others: hang, want: refused, took: answerTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			var attempts atomic.Int32
			began := time.Now()
			err := anyAttempt(t.Context(), answerTimeout, func(ctx context.Context) error {
				if attempts.Add(1) == 1 {
					return c.first(ctx)
				}
				return c.others(ctx)
			})
			if took := time.Since(began); !errors.Is(err, c.want) || took != c.took {
				t.Errorf("%s: got %v after %s", name, err, took)
			}
		})
	}
}
