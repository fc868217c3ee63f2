package apiproxy

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestBackendsOf(t *testing.T) {
	const local = "127.0.0.1:6443"
	own, two := []netip.Addr{netip.MustParseAddr("10.0.0.1")}, []string{"10.0.0.1", "fd00::2"}
	for name, test := range map[string]struct {
		servers nodestate.Servers
		want    []string
	}{
		"worker":           {nodestate.Servers{Addresses: two}, []string{"10.0.0.1:6443", "[fd00::2]:6443"}},
		"control plane":    {nodestate.Servers{Addresses: two, Local: true}, []string{local, "[fd00::2]:6443"}},
		"only node":        {nodestate.Servers{Addresses: two[:1], Local: true}, []string{local}},
		"balancer":         {nodestate.Servers{Addresses: two, Endpoint: "api.example:443"}, []string{"api.example:443"}},
		"local, balancer":  {nodestate.Servers{Addresses: two, Endpoint: "api.example:443", Local: true}, []string{local, "api.example:443"}},
		"empty":            {},
		"bad address":      {servers: nodestate.Servers{Addresses: []string{"cp-1"}}},
		"no port":          {servers: nodestate.Servers{Endpoint: "api.example"}},
		"itself":           {servers: nodestate.Servers{Endpoint: "127.0.0.1:6444"}},
		"itself by a name": {servers: nodestate.Servers{Endpoint: "localhost:6444"}},
	} {
		c, err := backendsOf(test.servers, own)
		if !slices.Equal(c.backends, test.want) || (err != nil) != (test.want == nil) || (c.preferred == local) != test.servers.Local {
			t.Errorf("%s: %+v, %v", name, c, err)
		}
	}
}

func TestProbesOfferOnlyAUsableCertificate(t *testing.T) {
	ca, dir := newAuthority(t), t.TempDir()
	pair, err := ca.Ensure(pki.Pair{}, pki.Client("system:node:a"), time.Now(), time.Hour)
	testutil.NoError(t, err)
	for name, content := range map[string][]byte{"ca": ca.Cert, "whole": slices.Concat(pair.Cert, pair.Key), "keyless": pair.Cert} {
		testutil.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	for _, test := range []struct {
		file  string
		later time.Duration
		want  int
	}{{"whole", 0, 1}, {"whole", 2 * time.Hour, 0}, {"keyless", 0, 0}, {"missing", 0, 0}} {
		config, err := probeTLS(filepath.Join(dir, "ca"), filepath.Join(dir, test.file), time.Now().Add(test.later))
		testutil.NoError(t, err)
		if len(config.Certificates) != test.want {
			t.Errorf("%+v: %d certificates", test, len(config.Certificates))
		}
	}
	if _, err := probeTLS(filepath.Join(dir, "missing"), filepath.Join(dir, "whole"), time.Now()); err == nil {
		t.Error("probes go ahead without the CA")
	}
}
