package diagnose

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func (m machine) put(t *testing.T, path, content string) {
	t.Helper()
	testutil.NoError(t, os.MkdirAll(filepath.Dir(m.Path(path)), 0o700))
	testutil.NoError(t, os.WriteFile(m.Path(path), []byte(content), 0o600))
}

func (m machine) writeState(t *testing.T, dir statefile.Dir, name, content string) {
	t.Helper()
	testutil.NoError(t, stateFile[json.RawMessage](dir, name).Write(json.RawMessage(content)))
}

func authority(t *testing.T, issued time.Time) pki.Authority {
	t.Helper()
	key, err := pki.NewKey()
	testutil.NoError(t, err)
	ca, err := pki.NewAuthority("test", key, issued, time.Hour)
	testutil.NoError(t, err)
	return ca
}

func TestAHostsFiles(t *testing.T) {
	m := machine{Node: nodestate.Node{Root: t.TempDir()}}
	if p, err := m.readNodeConfig(t.Context()); p != nil || err != nil {
		t.Fatalf("a blank host is %+v, %v", p, err)
	}
	m.writeState(t, m.StateDirs(), "node.json", `{"name":"cp","addresses":["10.0.0.1"]}`)
	m.writeState(t, m.StateDirs(), "bootstrap.json", `{"phase":"Finished","cluster":{"backups":{"directory":"/b"}}}`)
	m.writeState(t, m.StateDirs(), "api-servers.json", `{"addresses":["10.0.0.1","fd00::2"],"local":true}`)
	m.writeState(t, m.CheckpointDirs(), "kube-apiserver.json", `{}`)
	p, err := m.readNodeConfig(t.Context())
	if err != nil || p.Setup != (Setup{Name: "cp", Phase: nodestate.Finished, ControlPlane: true, RunsEtcd: true}) {
		t.Fatalf("got %+v, %v", p, err)
	}
	if got := p.apiServers(); !slices.Equal(got, []Server{{Address: "127.0.0.1:6443", Own: true}, {Address: "[fd00::2]:6443"}}) {
		t.Errorf("the servers are %v", got)
	}

	old, next := authority(t, hour(-9)), authority(t, hour(0))
	keys, leaves := p.keyFiles()
	for _, path := range slices.Concat(keys, leaves) {
		m.put(t, path, string(old.Cert)+string(next.Cert))
		if strings.HasSuffix(path, ".conf") {
			m.put(t, path, "kind: Config\napiVersion: v1")
		}
	}
	m.put(t, nodestate.PKIDir+"/sa.key", "")
	m.put(t, nodestate.PKIDir+"/apiserver.crt", "damaged")
	testutil.NoError(t, os.Remove(m.Path(nodestate.AdminKubeconfig)))
	m.put(t, nodestate.EtcdManifest, "kind: Pod")
	got := m.readFiles(p)
	if !slices.Equal(got.LostKeys, []string{nodestate.PKIDir + "/sa.key"}) ||
		!slices.Equal(got.LostLeaves, []string{nodestate.PKIDir + "/apiserver.crt", nodestate.AdminKubeconfig}) ||
		len(got.LostCheckpoints) != 2 || !got.EtcdDataLost || got.EtcdManifestLost {
		t.Errorf("got %+v", got)
	}
	if c := got.Certificates[0]; c.Path != nodestate.CAFile || !c.Authority || !c.NotAfter.After(hour(0)) || !c.NotBefore.Before(hour(-9)) {
		t.Errorf("a bundle's life is %+v", c)
	}

	for _, name := range []string{
		"cp-ffffffff-20300101T000000Z.tar", "cp-00000000-20300102T000000Z.tar.age",
		"cp-2-00000000-20300103T000000Z.tar", "cp-00000000-20300104T000000Z.tar.tmp",
	} {
		m.put(t, "/b/bootlet-"+name, "")
	}
	if got := m.newestBackup(p); got != "/b/bootlet-cp-00000000-20300102T000000Z.tar.age" {
		t.Errorf("the newest backup is %s", got)
	}
}

func TestAQueryThatHangsIsAbandoned(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	quick := startQuery(ctx, func(context.Context) (int, error) { return 1, nil })
	hung := startQuery(ctx, func(context.Context) (int, error) { <-t.Context().Done(); return 2, nil })
	_, err := quick()
	testutil.NoError(t, err)
	cancel()
	if _, err := hung(); err == nil {
		t.Error("it has an answer")
	}
	if got, err := quick(); got != 1 || err != nil {
		t.Errorf("an answer that came in time is %d, %v", got, err)
	}
}

func TestProbeEtcd(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthy" {
			http.Error(w, `{"health":"false","reason":"ALARM NOSPACE"}`, http.StatusServiceUnavailable)
		}
	}))
	healthy, healthyErr := probeEtcd(t.Context(), server.URL+"/healthy")
	full, fullErr := probeEtcd(t.Context(), server.URL)
	testutil.NoError(t, errors.Join(healthyErr, fullErr))
	server.Close()
	if healthy != "" || full != "ALARM NOSPACE" {
		t.Errorf("got %q and %q", healthy, full)
	}
}

func TestDescribeLogEnd(t *testing.T) {
	for log, want := range map[string]string{
		"one\ntwo": "two",
		`{"level":"fatal","msg":"discovery failed","error":"bad wal","stacktrace":"..."}`: "discovery failed: bad wal",
		"one\npanic: no page\ngoroutine 1\nmain.go:3":                                     "panic: no page",
	} {
		if got := describeLogEnd(strings.Split(log, "\n")); got != "its log ends: "+want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
