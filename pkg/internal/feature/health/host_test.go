package health

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestServicesFailOnlyWhereTheClusterIsMeantToHaveThem(t *testing.T) {
	const ok, failing, unknown = checks.OK, checks.Failing, checks.Unknown
	type edit = func(*serviceObservation)
	var (
		silent      = func(o *serviceObservation) { o.serviceErr, o.dnsErr = errNoAnswer, errNoAnswer }
		silentDNS   = func(o *serviceObservation) { o.dnsErr = errNoAnswer }
		wrongAnswer = func(o *serviceObservation) { o.dnsErr = errors.New("the server does not know the name") }
		ownNetwork  = func(o *serviceObservation) { o.cluster.PodNetwork.Disabled = true }
		ownProxy    = func(o *serviceObservation) { o.cluster.KubeProxy.Disabled = true }
		noRoute     = func(o *serviceObservation) { o.serviceErr = syscall.ENETUNREACH }
	)
	for name, c := range map[string]struct {
		edits        []edit
		service, dns checks.State
	}{
		"all is well":                      {nil, ok, ok},
		"no rules":                         {[]edit{silent}, failing, failing},
		"CoreDNS is down":                  {[]edit{silentDNS}, ok, failing},
		"no Service kube-dns":              {[]edit{silentDNS, func(o *serviceObservation) { o.noDNSService = true }}, ok, unknown},
		"no kube-proxy of bootlet's":       {[]edit{silent, ownProxy}, unknown, unknown},
		"an adopted cluster":               {[]edit{silent, func(o *serviceObservation) { o.managed = false }}, unknown, unknown},
		"a host with no route":             {[]edit{silent, noRoute}, unknown, unknown},
		"a policy that lets only pods ask": {[]edit{silentDNS, ownNetwork}, ok, unknown},
		"another network, and wrong DNS":   {[]edit{wrongAnswer, ownNetwork}, ok, failing},
		"another network, not there yet":   {[]edit{wrongAnswer, ownNetwork, func(o *serviceObservation) { o.ready = false }}, ok, unknown},
	} {
		o := serviceObservation{managed: true, ready: true}
		for _, edit := range c.edits {
			edit(&o)
		}
		if service, dns := o.serviceResult(), o.dnsResult(); service.State != c.service || dns.State != c.dns {
			t.Errorf("%s: %s; %s", name, service, dns)
		}
	}
}

func TestAPodsFailureCountsOnlyIfTheHostPasses(t *testing.T) {
	down := errors.New("down")
	pod := checks.Results{checks.PodDNS.From(down), checks.PodService.From(down), checks.PodFiles.From(down)}
	got := withHostResults(pod, checks.Results{checks.Service.From(nil), checks.DNS.From(down)})
	if unknown := checks.Join(got.With(checks.Unknown).Names()); unknown != "pod-dns" || len(got.With(checks.Failing)) != 2 {
		t.Errorf("got %s", got)
	}
}

func TestOnlyAbandonedProbePodsAreRemoved(t *testing.T) {
	dir, old := t.TempDir(), time.Now().Add(-time.Hour)
	for name, changed := range map[string]time.Time{"etcd.yaml": old, probePrefix + "old.yaml": old, probePrefix + "new.yaml": time.Now()} {
		testutil.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("pod"), 0o600))
		testutil.NoError(t, os.Chtimes(filepath.Join(dir, name), changed, changed))
	}
	testutil.NoError(t, RemoveLeftovers(nodestate.Settings{KubeletConfig: []byte(`{"staticPodPath":"` + dir + `"}`)}))
	left := testutil.Must(os.ReadDir(dir))
	if len(left) != 2 || left[0].Name() != probePrefix+"new.yaml" || left[1].Name() != "etcd.yaml" {
		t.Errorf("left %v", left)
	}
}
