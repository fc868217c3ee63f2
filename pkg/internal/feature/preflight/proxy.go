package preflight

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/net/http/httpproxy"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// proxySetting returns a proxy variable from the environment, by its upper-case or lower-case name.
func (m machine) proxySetting(name string) string {
	return cmp.Or(m.getenv(name), m.getenv(strings.ToLower(name)))
}

// proxyVariables returns the proxy variables that are set, as NAME=value.
func (m machine) proxyVariables() []string {
	var variables []string
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		if value := m.proxySetting(name); value != "" {
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}

// checkProxy warns if kubectl would reach the API server through a proxy. It never shows the proxy's URL, which may hold a password.
func (in *inspection) checkProxy(_ context.Context, f *findings) {
	settings := httpproxy.Config{
		HTTPProxy: in.proxySetting("HTTP_PROXY"), HTTPSProxy: in.proxySetting("HTTPS_PROXY"), NoProxy: in.proxySetting("NO_PROXY"),
	}
	if settings.HTTPProxy == "" && settings.HTTPSProxy == "" {
		f.okIfEmpty("none")
		return
	}
	if api, err := url.Parse(in.cluster.APIServerURL()); err == nil {
		if proxy, _ := settings.ProxyFunc()(api); proxy != nil {
			f.warn("kubectl in this shell would reach "+api.Host+" through the proxy", "add "+api.Hostname()+" to NO_PROXY")
		}
	}
	f.okIfEmpty("used for downloads only")
}

// checkRuntimeProxy warns if this shell has an HTTPS proxy, and the runtime's process has none.
func (in *inspection) checkRuntimeProxy(f *findings, runtime string, pid int) {
	process, err := readProc(in.machine, func(proc procfs.FS) (procfs.Proc, error) { return proc.Proc(pid) })
	// With socket activation the socket's peer is systemd, whose environment says nothing of the runtime.
	if err != nil || pid <= 1 || in.proxySetting("HTTPS_PROXY") == "" {
		return
	}
	environment, _ := process.Environ() // without it, there is no warning
	isProxy := func(variable string) bool { return strings.HasPrefix(strings.ToUpper(variable), "HTTPS_PROXY=") }
	if len(environment) > 0 && !slices.ContainsFunc(environment, isProxy) {
		f.warn("this shell has a proxy, but "+runtime+" pulls images without one",
			"if pulls need it, set HTTPS_PROXY and NO_PROXY in a drop-in for the runtime's unit, and restart it")
	}
}

// peerPID connects to socket and returns the ID of the process that listens there, or 0 if that is unknown.
func peerPID(ctx context.Context, socket string) (pid int, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }()
	if raw, err := conn.(*net.UnixConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pid = int(linux.PeerPID(int(fd))) })
	}
	return pid, nil
}
