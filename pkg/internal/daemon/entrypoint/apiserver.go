package entrypoint

import (
	"bytes"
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
	defer api.client.CloseIdleConnections()

	ctx, cancel := context.WithTimeout(ctx, l.readyLimit)
	defer cancel()
	child := exec.CommandContext(ctx, c.path, slices.Concat(c.args, cmdline.Flags{
		"--bind-address=127.0.0.1", "--secure-port=" + port, "--permit-port-sharing=false",
		cmdline.ShutdownDelayFlag + "=0s", "--endpoint-reconciler-type=none",
	})...)
	var stderr tail
	child.Stdout, child.Stderr, child.WaitDelay = l.out, io.MultiWriter(&stderr, l.errOut), time.Second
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
	final, err := retry(ctx, func() (bool, error) {
		err := api.check(ctx, l.nodeName)
		if !errors.As(err, new(wrongClusterError)) {
			return err == nil, err
		}
		if wrongSince.IsZero() {
			wrongSince = time.Now()
		}
		return time.Since(wrongSince) >= l.wrongLimit, err
	})
	cancel()
	if <-exited {
		return fmt.Errorf("it ended with %s: %s", child.ProcessState, stderr.lastLine())
	}
	if !final {
		return fmt.Errorf("it was not ready in %s: %w", l.readyLimit, err)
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
	client *http.Client
	base   string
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
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: config}}
	return understudy{client: client, base: "https://127.0.0.1:" + port}, nil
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
	return wrongClusterError{fmt.Errorf("it is ready but does not show this cluster's data (node %s: %d %s); check --etcd-servers, --etcd-prefix and --authorization-mode",
		nodeName, code, http.StatusText(code))}
}

func (u understudy) get(ctx context.Context, path string) (code int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.base+path, nil)
	if err != nil {
		return 0, "", err
	}
	response, err := u.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	return response.StatusCode, string(content), errors.Join(err, response.Body.Close())
}

// tail keeps the end of what is written to it.
type tail struct{ end []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.end = append(t.end, p...)
	t.end = t.end[max(0, len(t.end)-1024):]
	return len(p), nil
}

func (t *tail) lastLine() []byte {
	text := bytes.TrimSpace(t.end)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}
