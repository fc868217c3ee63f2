package preflight

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

func (m machine) proxySetting(name string) string {
	return cmp.Or(m.getenv(name), m.getenv(strings.ToLower(name)))
}

func (m machine) proxyVariables() []string {
	var variables []string
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		if value := m.proxySetting(name); value != "" {
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}

// checkProxy never shows a proxy's URL, which may hold a password.
func (in *inspection) checkProxy(_ context.Context, f *findings) {
	settings := httpproxy.Config{
		HTTPProxy: in.proxySetting("HTTP_PROXY"), HTTPSProxy: in.proxySetting("HTTPS_PROXY"), NoProxy: in.proxySetting("NO_PROXY"),
	}
	if settings.HTTPProxy == "" && settings.HTTPSProxy == "" {
		f.otherwise("none")
		return
	}
	if api, err := url.Parse(in.cluster.APIServerURL()); err == nil {
		if proxy, _ := settings.ProxyFunc()(api); proxy != nil {
			f.warn("kubectl in this shell would reach "+api.Host+" through the proxy", "add "+api.Hostname()+" to NO_PROXY")
		}
	}
	f.otherwise("used for downloads only")
}

func (in *inspection) checkRuntimeProxy(ctx context.Context, f *findings, runtime, socket string) {
	if in.proxySetting("HTTPS_PROXY") == "" {
		return
	}
	// The peer of a socket that systemd opened is systemd, which says nothing of the runtime.
	pid := peerPID(ctx, in.Path(socket))
	environment := "\x00" + strings.ToUpper(in.read(fmt.Sprintf("/proc/%d/environ", pid)))
	if pid > 1 && len(environment) > 1 && !strings.Contains(environment, "\x00HTTPS_PROXY=") {
		f.warn("this shell has a proxy, but "+runtime+" pulls images without one",
			"if pulls need it, set HTTPS_PROXY and NO_PROXY in a drop-in for the runtime's unit, and restart it")
	}
}

// peerPID is the process that listens at socket, or 0.
func peerPID(ctx context.Context, socket string) (pid int32) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return 0
	}
	defer func() { _ = conn.Close() }()
	if raw, err := conn.(*net.UnixConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pid = linux.PeerPID(int(fd)) })
	}
	return pid
}
