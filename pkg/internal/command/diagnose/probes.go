package diagnose

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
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
)

const (
	// etcdHealthURL needs no certificate, so it answers when they have expired too.
	etcdHealthURL = "http://127.0.0.1:2381/health"
	probeTimeout  = 5 * time.Second
)

func (p *plan) askUnits(ctx context.Context) (map[string]string, error) {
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

// askRuntime describes etcd and the API server: by a container that has not exited, or else by the last that has.
func (p *plan) askRuntime(ctx context.Context) (map[string]Container, error) {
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
			c.ExitCode, c.LastLine = details.ExitCode, lastWords(details.LastLines(200))
			containers[name] = c
		}
	}
	return containers, err
}

// lastWords is a log's last line, or the one that begins its final stack trace.
func lastWords(lines []string) string {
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

// get ignores proxy settings.
func get(ctx context.Context, address string, trust *tls.Config) (code int, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := (&http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}).RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return 0, nil, fmt.Errorf("no answer in %s", probeTimeout)
	} else if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(io.LimitReader(response.Body, 1<<16))
	return response.StatusCode, body, err
}

// askEtcd returns why a member is not well, or nothing if it is.
func askEtcd(ctx context.Context, address string) (reason string, err error) {
	code, body, err := get(ctx, address, nil)
	if err != nil || code == http.StatusOK {
		return "", err
	}
	var health struct{ Reason string }
	_ = json.Unmarshal(body, &health) // the status alone says that it is not well
	return cmp.Or(health.Reason, http.StatusText(code), strconv.Itoa(code)), nil
}

// targets are the API servers as this node's proxy knows them.
func (p *plan) targets() []Server {
	port := strconv.Itoa(config.APIServerPort)
	var servers []Server
	if p.ControlPlane && !p.Adopted {
		servers = append(servers, Server{Address: net.JoinHostPort("127.0.0.1", port), Own: true})
	}
	if p.servers.Endpoint != "" {
		return append(servers, Server{Address: p.servers.Endpoint})
	}
	for _, address := range p.servers.Addresses {
		if !p.ControlPlane || !slices.Contains(p.addresses, address) {
			servers = append(servers, Server{Address: net.JoinHostPort(address, port)})
		}
	}
	return servers
}

// askServers goes without a credential, so that a server that refuses this node's is not taken for down.
func askServers(ctx context.Context, caFile string, servers []Server) ([]Server, error) {
	roots, err := certutil.NewPool(caFile)
	if err != nil {
		return nil, err
	}
	var probes sync.WaitGroup
	for i, server := range servers {
		probes.Go(func() {
			ready := url.URL{Scheme: "https", Host: server.Address, Path: "/readyz", RawQuery: "exclude=shutdown"}
			code, body, err := get(ctx, ready.String(), &tls.Config{RootCAs: roots, ServerName: "kubernetes"})
			if err == nil && code >= http.StatusInternalServerError {
				err = errors.New("it is not ready: " + reuseport.Summary(string(body)))
			}
			servers[i].Err = err
		})
	}
	probes.Wait()
	return servers, nil
}
