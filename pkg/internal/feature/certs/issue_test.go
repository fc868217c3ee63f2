package certs

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// allLeaves is how many a control-plane node has.
const allLeaves = 12

func TestExpiredWhileOff(t *testing.T) {
	h := newHost(t, "a", nil)
	h.clock = h.clock.Add(400 * day)
	wantError(t, h.reaches(h), "expired")
	for _, killed := range h.killedIn(func(h *host) error { _, err := h.renewDue(h.cluster); return err }) {
		killed.boot()
		testutil.NoError(t, killed.reaches(killed))
	}
	h.unchangedBy("a second boot", func() { h.boot() })
	testutil.NoError(t, Evaluate(map[string][]report.Certificate{"a": h.list(false)}, h.clock).Err())
	for path, want := range map[string]fs.FileMode{
		nodestate.AdminKubeconfig: privateMode, nodestate.KubeletClientCert: privateMode, inPKI("apiserver.crt"): publicMode,
	} {
		if info, err := os.Stat(h.Path(path)); err != nil || info.Mode() != want {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
}

func TestWhatIsRenewedWhen(t *testing.T) {
	made := newHost(t, "a", nil)
	for _, test := range []struct {
		name    string
		after   []time.Duration
		renewed int
		problem string
	}{
		{"just before two thirds", []time.Duration{243 * day}, 0, ""},
		{"at three quarters, all but the kubelet's", []time.Duration{274 * day}, allLeaves - 2, ""},
		{"leaves that end with the CA", []time.Duration{3600 * day, 3649 * day}, 0, ""},
		{"leaves from a clock that was ahead", []time.Duration{1000 * day, day}, allLeaves, ""},
		{"before the CA's start", []time.Duration{-day}, 0, "not valid before"},
		{"after the CA's end", []time.Duration{3700 * day}, 0, "expired at"},
	} {
		h := made.clone()
		var renewed []string
		var err error
		for _, after := range test.after {
			h.clock = made.clock.Add(after)
			renewed, err = h.renewDue(h.cluster)
		}
		if len(renewed) != test.renewed {
			t.Errorf("%s: renewed %v", test.name, renewed)
		}
		if test.problem != "" {
			wantError(t, err, test.problem)
		} else {
			testutil.NoError(t, errors.Join(err, h.reaches(h)))
		}
	}
}

// A node that checks each minute is never late, and renews a bounded number of times, whatever the lifetimes.
func TestRenewalIsOnTimeAndBounded(t *testing.T) {
	random, start := rand.New(rand.NewPCG(1, 2)), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	f, profile := nodeFiles{Node: nodestate.Node{Root: t.TempDir()}}, pki.Client("user")
	for range 20 {
		name, lifetime := fmt.Sprint("node-", random.Int()), time.Duration(10+random.IntN(20))*time.Minute
		key, err := pki.NewKey()
		testutil.NoError(t, err)
		ca, err := pki.NewAuthority("ca", key, start, lifetime+time.Duration(random.Int64N(int64(2*lifetime))))
		testutil.NoError(t, err)
		var h storedLeaf
		renewals := 0
		for now := start; now.Before(ca.Signer().NotAfter); now = now.Add(time.Minute) {
			if h.cert != nil && h.cert.NotAfter.Before(ca.Signer().NotAfter) && now.After(f.describe("/x", h.cert).WarnAfter) {
				t.Fatalf("%s is late with a lifetime of %s", name, lifetime)
			}
			if h.cert == nil || isRenewalDue(leaf{}, h, ca.Signer(), name, now) {
				pair, err := ca.Issue(key, profile, now, lifetime)
				testutil.NoError(t, err)
				h, renewals = storedLeaf{pair, pki.Certificates(pair.Cert)[0], true, now}, renewals+1
			}
		}
		if renewals > 4 {
			t.Errorf("%s renewed %d times in three lifetimes", name, renewals)
		}
	}
}

func TestRenewalOnDemand(t *testing.T) {
	h := newHost(t, "a", nil)
	before := h.clone()
	h.clock = h.clock.Add(day)
	testutil.NoError(t, os.Remove(h.Path(inPKI("etcd/peer.key"))))
	testutil.NoError(t, os.Remove(h.Path(inPKI("apiserver.crt"))))
	h.put(nodestate.KubernetesDir+"/scheduler.conf", []byte("{"))
	h.put(nodestate.PKIDir+"/.apiserver.key1234567", nil)
	testutil.NoError(t, h.edit(t.Context(), func() error { return h.renewBefore(h.cluster, h.clock) }))
	testutil.NoError(t, h.reaches(h))
	for _, l := range h.leaves(h.cluster) {
		if bytes.Equal(h.pair(l.path).Cert, before.pair(l.path).Cert) {
			t.Errorf("%s was not renewed", l.path)
		}
	}
	if _, err := os.Stat(h.Path(nodestate.PKIDir + "/.apiserver.key1234567")); err == nil {
		t.Error("a temporary file stays")
	}
	h.unchangedBy("the same renewal again", func() { testutil.NoError(t, h.renewBefore(h.cluster, h.clock)) })
}

func TestEditsAreExclusive(t *testing.T) {
	h := emptyHost(t, config.Cluster{}, time.Time{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	nothing := func() error { return nil }
	wantError(t, h.edit(ctx, func() error { return h.edit(ctx, nothing) }), "canceled")
	testutil.NoError(t, h.edit(ctx, nothing))
}

func TestEnsureAndRenewalKeepWhatPeopleChose(t *testing.T) {
	h := newHost(t, "a", nil)
	admin, err := clientcmd.Load(h.file(nodestate.AdminKubeconfig))
	testutil.NoError(t, err)
	admin.Contexts[admin.CurrentContext].Namespace = "mine"
	foreign := newHost(t, "z", nil).pair(nodestate.AdminKubeconfig)
	admin.AuthInfos["another"] = &clientcmdapi.AuthInfo{ClientCertificateData: foreign.Cert, ClientKeyData: foreign.Key}
	admin.Clusters["another"] = &clientcmdapi.Cluster{Server: "https://another.example"}
	admin.Contexts["another"] = &clientcmdapi.Context{Cluster: "another", AuthInfo: "another"}
	edited, err := clientcmd.Write(*admin)
	testutil.NoError(t, err)
	h.put(nodestate.AdminKubeconfig, append([]byte("\ufeff"), bytes.ReplaceAll(edited, []byte("\n"), []byte("\r\n"))...))
	h.unchangedBy("the same settings", func() { testutil.NoError(t, h.ensureLeaves(h.cluster)) })

	changed := h.cluster
	changed.ExtraSANs, changed.Endpoint = []string{"extra.example"}, "api.example:443"
	testutil.NoError(t, h.ensureLeaves(changed))
	h.clock = h.clock.Add(300 * day)
	h.boot() // with the settings as they were
	testutil.NoError(t, h.reaches(h))
	testutil.NoError(t, pki.Certificates(h.file(inPKI("apiserver.crt")))[0].VerifyHostname("extra.example"))
	foreignCert := base64.StdEncoding.EncodeToString(foreign.Cert)
	for _, want := range []string{"namespace: mine", "https://api.example:443", "https://another.example", foreignCert} {
		if !bytes.Contains(h.file(nodestate.AdminKubeconfig), []byte(want)) {
			t.Errorf("admin.conf lacks %.40s", want)
		}
	}
}

func TestPendingRestartsAreFound(t *testing.T) {
	h := newHost(t, "a", nil)
	got := h.kubeletCertsFromBootlet()
	if !slices.Equal(got, []string{nodestate.KubeletServerCert, renewedFile(nodestate.KubeletServerCert)}) {
		t.Errorf("the kubelet was given %v", got)
	}
	began, err := processStartTime(linux.FindProcess(os.Getpid()))
	testutil.NoError(t, err)
	for written, want := range map[time.Time]bool{began.Add(-time.Second): false, time.Now(): true, time.Now().Add(day): false} {
		testutil.NoError(t, os.Chtimes(h.Path(nodestate.CAFile), written, written))
		if h.changedSince(began, []string{"/missing", nodestate.CAFile}) != want {
			t.Errorf("begun at %s, written at %s: want %t", began, written, want)
		}
	}
	_, err = processStartTime(linux.FindProcess(0))
	wantError(t, err, "has ended")
}
