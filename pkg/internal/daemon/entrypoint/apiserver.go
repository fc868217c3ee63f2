package entrypoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/reuseport"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/probe"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// testStartAPIServer starts c on a private loopback port, waits until it is ready and serves this cluster's data,
// compares it with the server that it would replace, and kills it.
func (l launcher) testStartAPIServer(ctx context.Context, c command) error {
	if l.nodeName == "" {
		return fmt.Errorf("%s is not set: give it to the container from the field spec.nodeName", nodeNameEnv)
	}
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	api, err := l.newTestServerClient(port)
	if err != nil {
		return err
	}
	defer api.transport.CloseIdleConnections()

	ctx, cancel := context.WithTimeout(ctx, l.readyTimeout)
	defer cancel()
	child := exec.CommandContext(ctx, c.path, slices.Concat(c.args, cmdline.Flags{
		"--bind-address=127.0.0.1", "--secure-port=" + port, "--permit-port-sharing=false",
		cmdline.ShutdownDelayFlag + "=0s", "--endpoint-reconciler-type=none",
	})...)
	// The test server has no other client, and must stay out of the serving one's file.
	if c.args.Value("audit-log-path") == nodestate.AuditLog {
		child.Args = append(child.Args, "--audit-log-path=")
	}
	var stderr linux.Tail
	child.Stdout, child.Stderr = l.out, io.MultiWriter(&stderr, l.errOut)
	child.WaitDelay = time.Second
	if err := child.Start(); err != nil {
		return err
	}
	exited := make(chan bool)
	go func() {
		_ = child.Wait() // ProcessState holds the result
		byItself := ctx.Err() == nil
		cancel()
		exited <- byItself
	}()

	var wrongSince time.Time
	var lastFailure string
	err = wait.Until(ctx, "the test server", retryInterval, func(text string) { lastFailure = text }, func(ctx context.Context) error {
		err := api.checkReady(ctx, l.nodeName)
		if errors.As(err, new(wrongClusterError)) {
			wrongSince = cmp.Or(wrongSince, time.Now())
			if time.Since(wrongSince) >= l.wrongClusterTimeout {
				return wait.Permanent(err)
			}
		}
		return err
	})
	timedOut := err != nil && ctx.Err() != nil
	if err == nil {
		err = l.compareServers(ctx, api.base, c.args)
	}
	cancel()
	if <-exited {
		return fmt.Errorf("it ended with %s: %.1024s", child.ProcessState, stderr.LastLine())
	}
	if timedOut {
		return fmt.Errorf("it was not ready in %s: %s", l.readyTimeout, lastFailure)
	}
	return err
}

func freePort(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// wrongClusterError means that the test server has another cluster's certificates or data, which more waiting is unlikely to change.
type wrongClusterError struct{ error }

// testServerClient is a client of the test-started API server.
type testServerClient struct {
	transport *http.Transport
	base      string
}

// newTestServerClient returns a client with the API server's kubelet credential. Only this cluster's RBAC
// objects let that user read a Node, so a server with other data refuses it.
func (l launcher) newTestServerClient(port string) (testServerClient, error) {
	config, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{
		ServerName: "kubernetes",
		CAFile:     filepath.Join(l.pkiDir, filepath.Base(nodestate.CAFile)),
		CertFile:   filepath.Join(l.pkiDir, "apiserver-kubelet-client.crt"),
		KeyFile:    filepath.Join(l.pkiDir, "apiserver-kubelet-client.key"),
	}})
	if err != nil {
		return testServerClient{}, fmt.Errorf("read the client certificate for the test server: %w", err)
	}
	return testServerClient{transport: &http.Transport{TLSClientConfig: config}, base: "https://127.0.0.1:" + port}, nil
}

// checkReady returns nil if the server is ready and lets the client read this node's Node.
func (u testServerClient) checkReady(ctx context.Context, nodeName string) error {
	code, body, err := u.get(ctx, "/readyz?verbose")
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return wrongClusterError{fmt.Errorf("this cluster's clients would not trust it; check --tls-cert-file: %w", err)}
	case err != nil:
		return fmt.Errorf("it does not answer; check --etcd-servers and its log above: %w", err)
	case code == http.StatusUnauthorized:
		return wrongClusterError{errors.New("it does not accept this cluster's client certificates; check --client-ca-file")}
	// A server that cannot read Secrets never gets as far as the check of that name.
	case strings.Contains(body, "[-]informer-sync"):
		return errors.New("it cannot read some stored objects (informer-sync fails); for Secrets, check --encryption-provider-config")
	case code != http.StatusOK:
		return fmt.Errorf("/readyz answered %d: %s", code, reuseport.Summary(body))
	case !strings.Contains(body, "[+]informer-sync ok"):
		return errors.New("/readyz does not report informer-sync")
	}
	code, _, err = u.get(ctx, "/api/v1/nodes/"+url.PathEscape(nodeName))
	if err != nil || code == http.StatusOK {
		return err
	}
	return wrongClusterError{fmt.Errorf("it is ready but does not show this cluster's data (node %s: %d %s); "+
		"check --etcd-servers, --etcd-prefix and --authorization-mode", nodeName, code, http.StatusText(code))}
}

func (u testServerClient) get(ctx context.Context, path string) (code int, body string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	code, content, err := probe.Get(ctx, u.transport, u.base+path)
	return code, string(content), err
}
