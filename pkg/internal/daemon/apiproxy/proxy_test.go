package apiproxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/apihealth"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// rig is a running proxy.
type rig struct {
	*proxy
	t        *testing.T
	ca       pki.Authority
	address  string
	reads    atomic.Int32
	etcdDown atomic.Bool
}

func startProxy(t *testing.T, ca pki.Authority, listener net.Listener, read func() (backendSet, error)) *rig {
	r := &rig{t: t, ca: ca, address: listener.Addr().String()}
	r.proxy = newProxy(slog.New(slog.DiscardHandler), func() (backendSet, error) {
		defer r.reads.Add(1)
		return read()
	}, func() (*tls.Config, error) { return trust(ca), nil })
	r.etcdIsDown = func(context.Context) bool { return r.etcdDown.Load() }
	r.monitor.interval, r.monitor.timeout = 10*time.Millisecond, time.Hour
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		r.serve(t.Context(), listener)
	}()
	t.Cleanup(func() { <-stopped })
	return r
}

func fixed(backends ...string) func() (backendSet, error) {
	return func() (backendSet, error) { return backendSet{backends: backends, preferred: backends[0]}, nil }
}

// settle returns once the proxy has acted on the list as it is now.
func (r *rig) settle() {
	before := r.reads.Load()
	eventually(r.t, "the list to be read again", func() bool { return r.reads.Load() > before+2 })
}

// watch opens a lasting request through the proxy. The server is empty if none answers.
func (r *rig) watch() (server string, rest io.Reader) {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	r.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+r.address+"/watch", nil)
	testutil.NoError(r.t, err)
	config := trust(r.ca)
	config.NextProtos = nil
	response, err := (&http.Transport{TLSClientConfig: config}).RoundTrip(request)
	if err != nil {
		return "", nil
	}
	r.t.Cleanup(func() { _ = response.Body.Close() })
	body := bufio.NewReader(response.Body)
	line, _ := body.ReadString('\n')
	return strings.TrimSpace(line), body
}

func (r *rig) watchOn(want *apiServer) (rest io.Reader) {
	r.t.Helper()
	eventually(r.t, "a connection to reach the right server", func() bool {
		var server string
		server, rest = r.watch()
		return server == want.address
	})
	return rest
}

func awaitCut(t *testing.T, watch io.Reader) {
	t.Helper()
	if _, err := io.ReadAll(watch); errors.Is(err, context.DeadlineExceeded) {
		t.Fatal("the connection is still open")
	}
}

func TestClientsMoveOffALostServer(t *testing.T) {
	for name, status := range map[string]int32{"silent": staySilent, "not ready": http.StatusInternalServerError} {
		t.Run(name, func(t *testing.T) {
			ca := newAuthority(t)
			local, other := newAPIServer(t, ca), newAPIServer(t, ca)
			r := startProxy(t, ca, listen(t), fixed(local.address, other.address))
			watch := r.watchOn(local)
			local.status.Store(status)
			awaitCut(t, watch)
			r.watchOn(other)

			local.status.Store(http.StatusOK)
			local.CloseClientConnections()
			r.watchOn(local)
		})
	}
}

func TestAServerThatIsNotReadyBeatsNone(t *testing.T) {
	ca := newAuthority(t)
	gone, unready := newAPIServer(t, ca), newAPIServer(t, ca)
	unready.status.Store(http.StatusInternalServerError)
	listener := listen(t) // first, or it might get the freed port
	gone.Close()
	r := startProxy(t, ca, listener, fixed(gone.address, unready.address))
	r.watchOn(unready)
	before := unready.probes.Load()
	eventually(t, "more probes", func() bool { return unready.probes.Load() > before+3*graceProbes })
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.conns) != 1 {
		t.Errorf("%d connections are left", len(r.conns))
	}
}

func TestClientsAreRefusedWhileTheOwnEtcdIsDownAndNoServerIsReady(t *testing.T) {
	ca := newAuthority(t)
	server := newAPIServer(t, ca)
	server.status.Store(http.StatusInternalServerError)
	r := startProxy(t, ca, listen(t), fixed(server.address))
	for _, end := range []func(){func() { r.etcdDown.Store(false) }, func() { server.status.Store(http.StatusOK) }} {
		watch := r.watchOn(server)
		r.etcdDown.Store(true)
		awaitCut(t, watch)
		if reached, _ := r.watch(); reached != "" {
			t.Fatal("a new client has reached the server")
		}
		end()
	}
	r.watchOn(server)
}

func TestAChangedServerListTakesEffect(t *testing.T) {
	ca := newAuthority(t)
	a, b := newAPIServer(t, ca), newAPIServer(t, ca)
	servers := backendReader{file: nodestate.Node{}.ServersFile()}
	servers.file.Dir = statefile.Dir{t.TempDir()}
	file := servers.file
	r := startProxy(t, ca, listen(t), servers.readBackends)
	if server, _ := r.watch(); server != "" {
		t.Fatalf("%s answers without a list", server)
	}

	testutil.NoError(t, file.Write(nodestate.Servers{Endpoint: a.address}))
	watch := r.watchOn(a)
	for _, damage := range []func() error{
		func() error { return file.Write(nodestate.Servers{}) },
		func() error { return os.WriteFile(filepath.Join(file.Dir[0], file.Name), []byte("{"), 0o600) },
		file.Remove,
	} {
		testutil.NoError(t, damage())
		r.settle()
		r.watchOn(a)
	}
	if a.probes.Load() > 0 {
		t.Error("a lone server is probed")
	}

	testutil.NoError(t, file.Write(nodestate.Servers{Endpoint: b.address}))
	awaitCut(t, watch)
	r.watchOn(b)
	eventually(t, "probes to stop", func() bool { return len(r.monitor.histories()) == 0 })
}

// exhausted is a listener that is out of descriptors at first.
type exhausted struct {
	net.Listener
	failed bool
}

func (l *exhausted) Accept() (net.Conn, error) {
	if !l.failed {
		l.failed = true
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestHalfCloseIsPassedOnAfterAFailedAccept(t *testing.T) {
	echo := listen(t)
	go func() {
		if conn, err := echo.Accept(); err == nil {
			all, _ := io.ReadAll(conn)
			_, _ = conn.Write(all)
			_ = conn.Close()
		}
	}()
	r := startProxy(t, newAuthority(t), &exhausted{Listener: listen(t)}, fixed(echo.Addr().String()))
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", r.address)
	testutil.NoError(t, err)
	defer func() { _ = conn.Close() }()
	testutil.NoError(t, conn.SetDeadline(time.Now().Add(waitTimeout)))
	sent := bytes.Repeat([]byte("0123456789"), 1<<17)
	_, err = conn.Write(sent)
	testutil.NoError(t, errors.Join(err, conn.(*net.TCPConn).CloseWrite()))
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d of %d bytes came back: %v", len(got), len(sent), err)
	}
}

func TestOnlyChangesAreLogged(t *testing.T) {
	var out bytes.Buffer
	j, c := changeLogger{log: slog.New(slog.NewTextHandler(&out, nil))}, backendSet{backends: []string{"a"}}
	for i, step := range []struct {
		readErr error
		health  apihealth.Health
		lines   int
	}{
		{nil, apihealth.Unknown, 1}, {nil, apihealth.Ready, 1}, {nil, apihealth.Ready, 0},
		{fs.ErrNotExist, apihealth.Ready, 1}, {fs.ErrNotExist, apihealth.Ready, 0},
		{nil, apihealth.NotReady, 2}, {nil, apihealth.NotReady, 0},
	} {
		out.Reset()
		j.logChanges(c, step.readErr, probeHistories{"a": {health: step.health}}, nil)
		if strings.Count(out.String(), "\n") != step.lines {
			t.Errorf("step %d logs %q", i, &out)
		}
	}
}
