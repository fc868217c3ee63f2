package reuseport

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// serveEnv makes the test binary a server: proof is by process, so each needs its own.
const serveEnv = "REUSEPORT_TEST_SERVE"

func TestMain(m *testing.M) {
	if address := os.Getenv(serveEnv); address != "" {
		serve(address, os.Args[1])
		return
	}
	os.Exit(m.Run())
}

// serve answers with its name, and is healthy on the path of that name, until stdin ends.
func serve(address, name string) {
	config := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
		return conn.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	listener, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/"+name {
			http.Error(w, "[+]ping ok\n[-]"+name+" failed", http.StatusInternalServerError)
		}
	})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.StartTLS()
	fmt.Println(listener.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

type server struct {
	*exec.Cmd
	address string
}

func start(t *testing.T, address, name string) server {
	cmd := exec.CommandContext(t.Context(), os.Args[0], name)
	cmd.Env = append(os.Environ(), serveEnv+"="+address)
	_, err := cmd.StdinPipe()
	testutil.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	testutil.NoError(t, err)
	testutil.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	testutil.NoError(t, err)
	return server{cmd, strings.TrimSpace(line)}
}

func (s server) prober(t *testing.T, path string) *Prober {
	prober, err := NewProber("https://"+s.address+path, s.Process.Pid, nil)
	testutil.NoError(t, err)
	t.Cleanup(prober.Close)
	return prober
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestProberChecksOnlyItsOwnProcess(t *testing.T) {
	old := start(t, "127.0.0.1:0", "old")
	testutil.NoError(t, Steer(old.address))
	young := start(t, old.address, "young")
	for range 5 {
		testutil.NoError(t, old.prober(t, "/old").Check(t.Context()))
		expectError(t, young.prober(t, "/old").Check(t.Context()), "answered 500: [-]young failed")
	}

	prober := young.prober(t, "/young")
	testutil.NoError(t, prober.Check(t.Context()))
	kept := prober.kept
	testutil.NoError(t, prober.Check(t.Context()))
	if prober.kept != kept {
		t.Error("the connection was not kept")
	}
	testutil.NoError(t, young.Process.Kill())
	_ = young.Wait()
	expectError(t, prober.Check(t.Context()), "is gone")
}

func TestStoppedServerDoesNotPassForItsSibling(t *testing.T) {
	stopped := start(t, "127.0.0.1:0", "same")
	healthy := start(t, stopped.address, "same")
	testutil.NoError(t, stopped.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(stopped.Process.Pid, nil, syscall.WUNTRACED, nil)
	testutil.NoError(t, err)
	testutil.NoError(t, healthy.prober(t, "/same").Check(t.Context()))
	expectError(t, stopped.prober(t, "/same").Check(t.Context()), "accepted none")
	if err := healthy.prober(t, "/other").Check(t.Context()); err == nil || IsNotAccepting(err) {
		t.Errorf("a server that answers with an error: %v", err)
	}
	testutil.NoError(t, healthy.Process.Kill())
	_ = healthy.Wait()
	if err := stopped.prober(t, "/same").Check(t.Context()); !IsNotAccepting(err) {
		t.Errorf("a stopped server alone on its port is not reported as not accepting: %v", err)
	}
}

func TestProberFollowsDescendantsOnly(t *testing.T) {
	child, stranger := start(t, "127.0.0.1:0", "child"), start(t, "127.0.0.1:0", "stranger")
	parent, err := NewProber("https://"+child.address+"/child", os.Getpid(), nil)
	testutil.NoError(t, err)
	defer parent.Close()
	testutil.NoError(t, parent.Check(t.Context()))
	stranger.address = child.address
	expectError(t, stranger.prober(t, "/child").Check(t.Context()), "does not listen")
}

func TestSteerKeepsClientsOnTheOldest(t *testing.T) {
	// All test servers have one certificate, which this client trusts.
	issuer := httptest.NewTLSServer(nil)
	defer issuer.Close()
	client := issuer.Client()
	client.Transport.(*http.Transport).DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).DialContext
	expectAll := func(s server, name string) {
		t.Helper()
		for range 20 {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+s.address+"/"+name, nil)
			testutil.NoError(t, err)
			request.Close = true
			response, err := client.Do(request)
			testutil.NoError(t, err)
			testutil.NoError(t, response.Body.Close())
			if response.StatusCode != http.StatusOK {
				t.Fatalf("a client did not reach the %s server", name)
			}
		}
	}
	old := start(t, "127.0.0.1:0", "old")
	testutil.NoError(t, Steer(old.address))
	young := start(t, old.address, "young")
	expectAll(old, "old")
	// Every call from the servers' own address reaches the one that has just started.
	transport := client.Transport.(*http.Transport)
	outside := transport.DialContext
	transport.DialContext = nil
	expectAll(young, "young")
	transport.DialContext = outside
	testutil.NoError(t, old.Process.Kill())
	_ = old.Wait()
	expectAll(young, "young")
}

func TestOneServerStartsAtATime(t *testing.T) {
	dir, old := t.TempDir(), start(t, "127.0.0.1:0", "old")
	testutil.NoError(t, BeginServerStart(t.Context(), dir, old.address))
	// The first holder of the turn has not listened, so only the end of its context ends the second's wait.
	ctx, cancel := context.WithTimeout(t.Context(), 4*startPoll)
	defer cancel()
	testutil.NoError(t, BeginServerStart(ctx, dir, old.address))
	if ctx.Err() == nil {
		t.Error("a second server did not wait for the first")
	}
	start(t, old.address, "young")
	ctx, cancel = context.WithTimeout(t.Context(), startTimeout*2/3)
	defer cancel()
	testutil.NoError(t, BeginServerStart(ctx, dir, old.address))
	if ctx.Err() != nil {
		t.Error("the turn did not end when its server served")
	}
}

func TestSteerNeedsASharedPortOrNone(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testutil.NoError(t, err)
	expectError(t, Steer(listener.Addr().String()), "does not share the port")
	testutil.NoError(t, listener.Close())
	testutil.NoError(t, Steer("127.0.0.1:0"))
	expectError(t, Steer("no port"), "steer clients of no port")
}

func TestHealthURLMustBeHTTPSOnLoopback(t *testing.T) {
	for url, valid := range map[string]bool{
		"https://127.0.0.1:6443/readyz": true, "https://localhost/healthz": true,
		"http://127.0.0.1:6443/": false, "https://192.0.2.1:6443/": false, "https://[::1]:6443/": false, "": false,
	} {
		if _, err := NewProber(url, 1, nil); (err == nil) != valid {
			t.Errorf("%q: %v", url, err)
		}
	}
	_, err := NewProber("https://127.0.0.1/", 0, nil)
	expectError(t, err, "no process")
}
