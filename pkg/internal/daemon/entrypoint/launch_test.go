package entrypoint

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// roleEnv makes the test binary play a program that a test starts.
const roleEnv = "LAUNCH_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleEnv) {
	case "with-env":
		fmt.Println(WithEnv("env.json", os.Args[1:]))
	case "apiserver":
		log.Fatal(playAPIServer(os.Args[1:]))
	default:
		os.Exit(m.Run())
	}
}

// playAPIServer has the fault that --fault names.
func playAPIServer(args cmdline.Flags) error {
	fault := args.Value("fault")
	if fault == "flag" {
		return errors.New("usage\nunknown flag: --fault")
	}
	if args.Value("bind-address") != "127.0.0.1" || args.Value("permit-port-sharing") != "false" ||
		args.Value("endpoint-reconciler-type") != "none" {
		return fmt.Errorf("clients could find a server with %q", args)
	}
	cert, err := tls.LoadX509KeyPair(args.Value("tls-cert-file"), args.Value("tls-private-key-file"))
	if err != nil {
		return err
	}
	var asked atomic.Int32
	server := http.Server{
		Addr:      net.JoinHostPort("127.0.0.1", args.Value("secure-port")),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}, ClientAuth: tls.RequireAnyClientCert},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case fault == "client-ca":
				w.WriteHeader(http.StatusUnauthorized)
			case fault == "etcd" || asked.Add(1) == 1:
				http.Error(w, "[-]etcd failed", http.StatusInternalServerError)
			case r.URL.Path == "/readyz":
				_, _ = io.WriteString(w, "[+]informer-sync ok")
			case fault == "prefix" || r.URL.Path != "/api/v1/nodes/node-1":
				w.WriteHeader(http.StatusForbidden)
			}
		}),
	}
	return server.ListenAndServeTLS("", "")
}

func newLauncher(t *testing.T) launcher {
	return launcher{
		log: slog.New(slog.DiscardHandler), out: io.Discard, errOut: io.Discard, nodeName: "node-1",
		testedDir: t.TempDir(), pkiDir: t.TempDir(), readyTimeout: time.Minute, reachTimeout: time.Minute,
		compareServers: func(context.Context, string, cmdline.Flags) error { return nil },
	}
}

// expectTestResult checks the result, and that only a pass is remembered.
func expectTestResult(t *testing.T, l launcher, c command, refusal string) {
	t.Helper()
	err := l.ensureTested(t.Context(), c)
	if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
		t.Fatalf("got %v, want %q", err, refusal)
	}
	if markers, _ := os.ReadDir(l.testedDir); (len(markers) == 1) != (err == nil) {
		t.Errorf("after %v it remembers %v", err, markers)
	}
}

func TestAPIServerTestStart(t *testing.T) {
	t.Setenv(roleEnv, "apiserver")
	pki := t.TempDir()
	for _, name := range []string{"apiserver-kubelet-client", "ca"} {
		cert, key, err := certutil.GenerateSelfSignedCertKey("kubernetes", nil, nil)
		testutil.NoError(t, err)
		testutil.NoError(t, os.WriteFile(filepath.Join(pki, name+".crt"), cert, 0o600))
		testutil.NoError(t, os.WriteFile(filepath.Join(pki, name+".key"), key, 0o600))
	}
	for fault, refusal := range map[string]string{
		"none": "", "flag": "it ended with exit status 1: unknown flag: --fault", "etcd": "it was not ready in 1s",
		"harm":   "failed its test start: the check secrets fails",
		"prefix": "does not show this cluster's data", "client-ca": "check --client-ca-file", "cert": "check --tls-cert-file",
	} {
		t.Run(fault, func(t *testing.T) {
			l, serving := newLauncher(t), filepath.Join(pki, "ca")
			l.pkiDir = pki
			switch fault {
			case "etcd":
				l.readyTimeout = time.Second
			case "harm":
				l.compareServers = func(context.Context, string, cmdline.Flags) error { return errors.New("the check secrets fails") }
			case "cert":
				serving = filepath.Join(pki, "apiserver-kubelet-client")
			}
			expectTestResult(t, l, command{component: names.APIServer, path: os.Args[0], args: cmdline.Flags{
				"--fault=" + fault, "--tls-cert-file=" + serving + ".crt", "--tls-private-key-file=" + serving + ".key",
				"--secure-port=6443", "--permit-port-sharing=true",
			}}, refusal)
		})
	}
}

func TestAProvenCommandIsNotTestedAgain(t *testing.T) {
	l, c := newLauncher(t), command{component: names.APIServer, path: os.Args[0]}
	l.nodeName = ""
	expectTestResult(t, l, c, "NODE_NAME is not set")
	for _, l.proven = range []bool{true, false} {
		expectTestResult(t, l, c, "")
	}
}

func TestLeaderAccess(t *testing.T) {
	for name, test := range map[string]struct {
		// The server is ready, and knows its RBAC objects, from this review on.
		readyAt   int32
		code      int
		allowed   bool
		untrusted bool
		refusal   string
	}{
		"it may lead":            {code: http.StatusCreated, allowed: true},
		"the server is starting": {readyAt: 2, code: http.StatusCreated, allowed: true},
		"another user":           {code: http.StatusCreated, refusal: "may not update the Lease kube-system/kube-scheduler"},
		"a bad credential":       {code: http.StatusUnauthorized, refusal: "does not accept its credential"},
		"another CA":             {untrusted: true, refusal: "certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			var reviews atomic.Int32
			server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				ready := reviews.Load() >= test.readyAt
				if r.Method == http.MethodPost {
					reviews.Add(1)
					w.Header().Set("Content-Type", "application/json")
					w.WriteHeader(test.code)
					_, _ = fmt.Fprintf(w, `{"status":{"allowed":%t}}`, ready && test.allowed)
				} else if !ready {
					w.WriteHeader(http.StatusInternalServerError)
				}
			}))
			defer server.Close()
			ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
			if test.untrusted {
				var err error
				ca, _, err = certutil.GenerateSelfSignedCertKey("other", nil, nil)
				testutil.NoError(t, err)
			}
			l := newLauncher(t)
			kubeconfig := filepath.Join(l.pkiDir, "scheduler.conf")
			testutil.NoError(t, os.WriteFile(filepath.Join(l.pkiDir, "ca.crt"), ca, 0o600))
			testutil.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"current-context": "c",
				"contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
				"users": [{"name": "u", "user": {"token": "t"}}],
				"clusters": [{"name": "c", "cluster": {"server": %q, "certificate-authority": "ca.crt"}}]}`, server.URL), 0o600))
			c := command{component: names.Scheduler, path: os.Args[0], args: cmdline.Flags{"--kubeconfig=" + kubeconfig}}
			expectTestResult(t, l, c, test.refusal)

			// A proven one waits for the same server, and starts whatever that says.
			reviews.Store(0)
			l.proven, l.apiServerWait, l.testedDir = true, time.Minute, t.TempDir()
			expectTestResult(t, l, c, "")
			if !test.untrusted && reviews.Load() <= test.readyAt {
				t.Errorf("it started after %d reviews, before the server was ready", reviews.Load())
			}
		})
	}
}

func TestOnlyControlPlaneCommandsAreFound(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for argv, want := range map[string]string{
		"": "must begin with", "sh": "must begin with", "kube-scheduler": "check the container's image",
	} {
		if _, err := findCommand(strings.Fields(argv)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", argv, err, want)
		}
	}
}
