package certs

import (
	"bytes"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/peer"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// rotation is one of the CA, by its steps on a control-plane node.
type rotation struct {
	id, public string
	ca         *x509.Certificate
	next       peer.NextKeys
}

func begin(origin *host, id string) rotation {
	public, err := origin.newAuthorities(origin.cluster, id)
	testutil.NoError(origin.t, err)
	ca, err := parseNextCA(public)
	testutil.NoError(origin.t, err)
	next, err := origin.nextKeysFile().Read()
	testutil.NoError(origin.t, err)
	return rotation{id, public, ca, next}
}

func (r rotation) steps() []func(*host) error {
	return []func(*host) error{
		func(h *host) error {
			return errors.Join(h.writeNextKeys(r.next), h.trustNextCAs(h.cluster, r.id, r.ca))
		},
		func(h *host) error { return h.reissue(h.cluster, r.id, r.ca) },
		func(h *host) error { return h.dropAllOldCAs(h.cluster, r.ca) },
	}
}

func rotate(h *host, id string) {
	for _, step := range begin(h, id).steps() {
		testutil.NoError(h.t, step(h))
	}
}

func (h *host) join(name string) *host {
	keys, err := token.ReadKeys(os.DirFS(h.Path(nodestate.PKIDir)), h.cluster)
	testutil.NoError(h.t, err)
	return newHost(h.t, name, keys.Files)
}

// servesPodsOf checks the API server's certificate as a pod does that started when ca was all there was.
func (h *host) servesPodsOf(ca []byte) error {
	return handshake(h.clock, h.pair(nodestate.AdminKubeconfig), ca, "kubernetes.default.svc",
		h.pair(inPKI("apiserver.crt")), h.file(nodestate.CAFile))
}

func TestRotationServesThroughoutAndSurvivesEveryKill(t *testing.T) {
	a := newHost(t, "a", nil)
	b, before := a.join("b"), a.clone()
	oldCA, r := a.file(nodestate.CAFile), begin(a, "first")
	if again := begin(a, "first"); again.public != r.public {
		t.Error("a second call made other authorities")
	}
	for i, step := range r.steps() {
		for j, killed := range a.killedIn(step) {
			killed.boot()
			if err := errors.Join(killed.reaches(b), b.reaches(killed), killed.servesPodsOf(oldCA)); err != nil {
				t.Fatalf("step %d, booted after change %d: %v", i, j, err)
			}
			testutil.NoError(t, step(killed))
			testutil.NoError(t, killed.reaches(a))
			if got, want := FilesThatNeedOldCA(killed.list(false), r.public), FilesThatNeedOldCA(a.list(false), r.public); !slices.Equal(got, want) {
				t.Errorf("step %d, run again after change %d, leaves %v and not %v", i, j, got, want)
			}
		}
		a.unchangedBy("a step that is done", func() { testutil.NoError(t, step(a)) })
		testutil.NoError(t, step(b))
		testutil.NoError(t, errors.Join(a.reaches(b), b.reaches(a), b.servesPodsOf(oldCA)))
		if old := FilesThatNeedOldCA(b.list(false), r.public); len(old) != []int{7, 0, 0}[i] {
			t.Errorf("after step %d these depend on the old CA: %v", i, old)
		}
	}
	for _, l := range a.leaves(a.cluster) {
		old, bundle := before.pair(l.path), a.file(inPKI(l.authority+".crt"))
		if bytes.Equal(old.Key, a.pair(l.path).Key) {
			t.Errorf("%s keeps its key", l.path)
		}
		if handshake(a.clock, old, oldCA, "a", a.pair(inPKI("apiserver.crt")), bundle) == nil || len(pki.Certificates(bundle)) != 1 {
			t.Errorf("the old %s is still accepted", l.path)
		}
	}
	if _, err := os.Stat(a.nextKeysFile().Dir[0]); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the rotation's files stay: %v", err)
	}
}

func TestOldPodsStillTrustTheAPIServer(t *testing.T) {
	h := newHost(t, "a", nil)
	var authorities [][]byte
	for _, id := range []string{"first", "second"} {
		authorities = append(authorities, h.file(nodestate.CAFile))
		rotate(h, id)
	}
	joined, recovered := h.join("b"), newHost(t, "a", h.below(nodestate.PKIDir))
	h.clock = h.clock.Add(300 * day)
	if len(h.boot()) == 0 {
		t.Error("nothing was renewed")
	}
	for _, ca := range append(authorities, h.file(nodestate.CAFile)) {
		testutil.NoError(t, errors.Join(h.servesPodsOf(ca), joined.servesPodsOf(ca), recovered.servesPodsOf(ca)))
	}
}

func TestRenderTakesTheKeysOfAnyMomentInARotation(t *testing.T) {
	h := newHost(t, "a", nil)
	oldCA, steps := h.file(nodestate.CAFile), begin(h, "first").steps()
	testutil.NoError(t, steps[0](h))
	trusting := h.clone()
	// The first changes are those of the authorities.
	for _, killed := range append(h.clone().killedIn(steps[1])[:8], h) {
		recovered := newHost(t, "a", killed.below(nodestate.PKIDir))
		testutil.NoError(t, errors.Join(recovered.reaches(trusting), trusting.reaches(recovered), recovered.servesPodsOf(oldCA)))
	}
}

func TestAnAbandonedRotationIsReplacedByTheNext(t *testing.T) {
	a := newHost(t, "a", nil)
	b, oldCA, first := a.join("b"), a.file(nodestate.CAFile), begin(a, "first").steps()
	testutil.NoError(t, errors.Join(first[0](a), first[0](b), first[1](a)))
	for _, step := range begin(a, "second").steps() {
		for _, h := range []*host{b, a} {
			testutil.NoError(t, step(h))
			testutil.NoError(t, errors.Join(a.reaches(b), b.reaches(a), h.servesPodsOf(oldCA)))
		}
	}
}

func TestStepsOutOfOrderChangeNothing(t *testing.T) {
	h := newHost(t, "a", nil)
	other, unprepared, r := begin(h.clone(), "first"), h.clone(), begin(h, "first")
	steps := r.steps()
	unprepared.unchangedBy("a reissue with no keys", func() { wantError(t, steps[1](unprepared), "not prepared") })
	h.unchangedBy("a step out of order", func() {
		wantError(t, h.trustNextCAs(h.cluster, "first", other.ca), "another rotation")
		wantError(t, h.trustNextCAs(h.cluster, "second", r.ca), "another rotation")
		wantError(t, steps[1](h), "lacks the next authority")
		wantError(t, steps[2](h), "still signs with the old CA")
	})
	peer := h.pair(inPKI("etcd/peer.crt"))
	testutil.NoError(t, errors.Join(steps[0](h), steps[1](h), h.writePair("etcd/peer", peer)))
	h.unchangedBy("a drop too soon", func() { wantError(t, steps[2](h), inPKI("etcd/peer.crt")) })
	for _, text := range []string{"", "junk", r.public + other.public, string(peer.Cert)} {
		_, err := parseNextCA(text)
		wantError(t, err, "not one authority")
		if !slices.Contains(FilesThatNeedOldCA(h.list(false), text), nodestate.CAFile) {
			t.Errorf("a node is taken to trust %.10q", text)
		}
	}
	if got := FilesThatNeedOldCA(nil, r.public); !slices.Equal(got, []string{nodestate.CAFile}) {
		t.Errorf("a node with no report depends on %v", got)
	}
}
