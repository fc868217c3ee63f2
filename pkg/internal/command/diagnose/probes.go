package diagnose

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/reuseport"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/probe"
)

const (
	// etcdHealthURL needs no certificate, so it answers when they have expired too.
	etcdHealthURL = "http://127.0.0.1:2381/health"
	probeTimeout  = 5 * time.Second
)

// unitStates returns the ActiveState of each unit that should run.
func (p *nodeConfig) unitStates(ctx context.Context) (map[string]string, error) {
	states := map[string]string{}
	for _, unit := range p.units() {
		state, err := systemd.ActiveState(ctx, unit)
		if err != nil {
			return nil, err
		}
		states[unit] = state
	}
	return states, nil
}

// controlPlaneContainers returns the newest container of etcd and of the API server. It prefers one that has not exited.
func (p *nodeConfig) controlPlaneContainers(ctx context.Context) (map[string]Container, error) {
	if p.RuntimeSocket == "" {
		return nil, nil
	}
	runtime, err := cri.Dial(p.RuntimeSocket)
	if err != nil {
		return nil, err
	}
	defer runtime.Close()
	all, err := runtime.Containers(ctx, names.Namespace)
	slices.SortFunc(all, func(a, b cri.Container) int { return a.Created.Compare(b.Created) })
	containers := map[string]Container{}
	for _, c := range all {
		if known, seen := containers[c.Name]; (c.Name == etcdName || c.Name == names.APIServer) && (!seen || known.Exited || !c.Exited) {
			containers[c.Name] = Container{ID: c.ID, Exited: c.Exited, Attempt: c.Attempt}
		}
	}
	for name, c := range containers {
		if details, err := runtime.Inspect(ctx, c.ID); err == nil && c.Exited {
			c.ExitCode, c.LastLine = details.ExitCode, describeLogEnd(details.LastLines(200))
			containers[name] = c
		}
	}
	return containers, err
}

// describeLogEnd quotes a log's last line or, after a panic, the line that begins the last stack trace.
func describeLogEnd(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	last := lines[len(lines)-1]
	for _, line := range lines {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			last = line
		}
	}
	return "its log ends: " + etcd.LogMessage(last)
}

// httpGet sends one GET within probeTimeout. It ignores proxy settings.
func httpGet(ctx context.Context, address string, trust *tls.Config) (code int, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	code, body, err = probe.Get(ctx, &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}, address)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer in %s", probeTimeout)
	}
	return code, body, err
}

// probeEtcd returns the reason why an etcd member is unhealthy, or "" if it is healthy.
func probeEtcd(ctx context.Context, address string) (reason string, err error) {
	code, body, err := httpGet(ctx, address, nil)
	if err != nil || code == http.StatusOK {
		return "", err
	}
	var health struct{ Reason string }
	_ = json.Unmarshal(body, &health) // the status alone says that it is unhealthy
	return cmp.Or(health.Reason, http.StatusText(code), strconv.Itoa(code)), nil
}

// apiServers lists the API servers that this node's API proxy forwards to.
func (p *nodeConfig) apiServers() []Server {
	var servers []Server
	if p.ControlPlane && !p.Adopted {
		servers = append(servers, Server{Address: config.APIServerAt("127.0.0.1"), Own: true})
	}
	if p.servers.Endpoint != "" {
		return append(servers, Server{Address: p.servers.Endpoint})
	}
	for _, address := range p.servers.Addresses {
		if !p.ControlPlane || !slices.Contains(p.addresses, address) {
			servers = append(servers, Server{Address: config.APIServerAt(address)})
		}
	}
	return servers
}

// probeAPIServers checks /readyz of each server, and sets its Err.
// It sends no credential, so that a server which rejects this node's does not count as down.
func probeAPIServers(ctx context.Context, caFile string, servers []Server) ([]Server, error) {
	roots, err := certutil.NewPool(caFile)
	if err != nil {
		return nil, err
	}
	var probes sync.WaitGroup
	for i, server := range servers {
		probes.Go(func() {
			ready := url.URL{Scheme: "https", Host: server.Address, Path: "/readyz", RawQuery: "exclude=shutdown"}
			code, body, err := httpGet(ctx, ready.String(), &tls.Config{RootCAs: roots, ServerName: "kubernetes"})
			if err == nil && code >= http.StatusInternalServerError {
				err = errors.New("it is not ready: " + reuseport.Summary(string(body)))
			}
			servers[i].Err = err
		})
	}
	probes.Wait()
	return servers, nil
}
