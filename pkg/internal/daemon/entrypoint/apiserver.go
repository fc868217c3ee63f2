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

// rehearseAPIServer runs c where no client finds it, until it is ready and shows this cluster's data.
func (l launcher) rehearseAPIServer(ctx context.Context, c command) error {
	if l.nodeName == "" {
		return fmt.Errorf("%s is not set: give it to the container from the field spec.nodeName", nodeNameEnv)
	}
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	api, err := l.newUnderstudy(port)
	if err != nil {
		return err
	}
	defer api.transport.CloseIdleConnections()

	ctx, cancel := context.WithTimeout(ctx, l.readyLimit)
	defer cancel()
	child := exec.CommandContext(ctx, c.path, slices.Concat(c.args, cmdline.Flags{
		"--bind-address=127.0.0.1", "--secure-port=" + port, "--permit-port-sharing=false",
		cmdline.ShutdownDelayFlag + "=0s", "--endpoint-reconciler-type=none",
	})...)
	var stderr linux.Tail
	child.Stdout, child.Stderr = l.out, io.MultiWriter(&stderr, l.errOut)
	child.WaitDelay = time.Second
	if err := child.Start(); err != nil {
		return err
	}
	exited := make(chan bool)
	go func() {
		_ = child.Wait() // ProcessState tells
		byItself := ctx.Err() == nil
		cancel()
		exited <- byItself
	}()

	var wrongSince time.Time
	var lastFailure string
	err = wait.Until(ctx, "the test server", retryInterval, func(text string) { lastFailure = text }, func(ctx context.Context) error {
		err := api.check(ctx, l.nodeName)
		if errors.As(err, new(wrongClusterError)) {
			wrongSince = cmp.Or(wrongSince, time.Now())
			if time.Since(wrongSince) >= l.wrongLimit {
				return wait.Permanent(err)
			}
		}
		return err
	})
	timedOut := err != nil && ctx.Err() != nil
	cancel()
	if <-exited {
		return fmt.Errorf("it ended with %s: %.1024s", child.ProcessState, stderr.LastLine())
	}
	if timedOut {
		return fmt.Errorf("it was not ready in %s: %s", l.readyLimit, lastFailure)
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

// wrongClusterError is an answer that more waiting is unlikely to change.
type wrongClusterError struct{ error }

// understudy is a client of the API server under rehearsal.
type understudy struct {
	transport *http.Transport
	base      string
}

// newUnderstudy uses the API server's kubelet credential. Only this cluster's own
// RBAC objects let it read a Node, so a server on other data refuses it.
func (l launcher) newUnderstudy(port string) (understudy, error) {
	config, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{
		ServerName: "kubernetes",
		CAFile:     filepath.Join(l.pkiDir, filepath.Base(nodestate.CAFile)),
		CertFile:   filepath.Join(l.pkiDir, "apiserver-kubelet-client.crt"),
		KeyFile:    filepath.Join(l.pkiDir, "apiserver-kubelet-client.key"),
	}})
	if err != nil {
		return understudy{}, fmt.Errorf("read the credential to question it with: %w", err)
	}
	return understudy{transport: &http.Transport{TLSClientConfig: config}, base: "https://127.0.0.1:" + port}, nil
}

func (u understudy) check(ctx context.Context, nodeName string) error {
	code, body, err := u.get(ctx, "/readyz?verbose")
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return wrongClusterError{fmt.Errorf("this cluster's clients would not trust it; check --tls-cert-file: %w", err)}
	case err != nil:
		return fmt.Errorf("it does not answer; check --etcd-servers and its log above: %w", err)
	case code == http.StatusUnauthorized:
		return wrongClusterError{errors.New("it does not accept this cluster's client certificates; check --client-ca-file")}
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

func (u understudy) get(ctx context.Context, path string) (code int, body string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	code, content, err := probe.Get(ctx, u.transport, u.base+path)
	return code, string(content), err
}
