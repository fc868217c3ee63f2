package certs

import (
	"bytes"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/depot"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/pki"
	"github.com/bootlet/bootlet/pkg/internal/token"
)

// rotation is one of the CA, by its steps on a control-plane node.
type rotation struct {
	id, public string
	ca         *x509.Certificate
	next       depot.NextKeys
}

func begin(origin *host, id string) rotation {
	public, err := origin.newAuthorities(origin.cluster, id)
	must(origin.t, err)
	ca, err := parsePublic(public)
	must(origin.t, err)
	next, err := origin.nextKeys().Read()
	must(origin.t, err)
	return rotation{id, public, ca, next}
}

func (r rotation) steps() []func(*host) error {
	return []func(*host) error{
		func(h *host) error { return errors.Join(h.keep(r.next), h.trustAll(h.cluster, r.id, r.ca)) },
		func(h *host) error { return h.reissue(h.cluster, r.id, r.ca) },
		func(h *host) error { return h.dropAll(h.cluster, r.ca) },
	}
}

func rotate(h *host, id string) {
	for _, step := range begin(h, id).steps() {
		must(h.t, step(h))
	}
}

func (h *host) join(name string) *host {
	keys, err := token.ReadKeys(os.DirFS(h.at(node.PKIDir)), h.cluster)
	must(h.t, err)
	return newHost(h.t, name, keys.Files)
}

// servesPodsOf checks the API server's certificate as a pod does that started when ca was all there was.
func (h *host) servesPodsOf(ca []byte) error {
	return handshake(h.clock, h.pair(node.AdminKubeconfig), ca, "kubernetes.default.svc", h.pair(inPKI("apiserver.crt")), h.file(node.CAFile))
}

func TestRotationServesThroughoutAndSurvivesEveryKill(t *testing.T) {
	a := newHost(t, "a", nil)
	b, before := a.join("b"), a.clone()
	oldCA, r := a.file(node.CAFile), begin(a, "first")
	if again := begin(a, "first"); again.public != r.public {
		t.Error("a second call made other authorities")
	}
	for i, step := range r.steps() {
		for j, killed := range a.killedIn(step) {
			killed.boot()
			if err := errors.Join(killed.reaches(b), b.reaches(killed), killed.servesPodsOf(oldCA)); err != nil {
				t.Fatalf("step %d, booted after change %d: %v", i, j, err)
			}
			must(t, step(killed))
			must(t, killed.reaches(a))
			if got, want := DependsOnOld(killed.list(false), r.public), DependsOnOld(a.list(false), r.public); !slices.Equal(got, want) {
				t.Errorf("step %d, run again after change %d, leaves %v and not %v", i, j, got, want)
			}
		}
		a.unchangedBy("a step that is done", func() { must(t, step(a)) })
		must(t, step(b))
		must(t, errors.Join(a.reaches(b), b.reaches(a), b.servesPodsOf(oldCA)))
		if old := DependsOnOld(b.list(false), r.public); len(old) != []int{7, 0, 0}[i] {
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
	if _, err := os.Stat(a.nextKeys().Dir[0]); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the rotation's files stay: %v", err)
	}
}

func TestOldPodsGoOnTrustingTheAPIServer(t *testing.T) {
	h := newHost(t, "a", nil)
	var authorities [][]byte
	for _, id := range []string{"first", "second"} {
		authorities = append(authorities, h.file(node.CAFile))
		rotate(h, id)
	}
	joined, recovered := h.join("b"), newHost(t, "a", h.below(node.PKIDir))
	h.clock = h.clock.Add(300 * day)
	if len(h.boot()) == 0 {
		t.Error("nothing was renewed")
	}
	for _, ca := range append(authorities, h.file(node.CAFile)) {
		must(t, errors.Join(h.servesPodsOf(ca), joined.servesPodsOf(ca), recovered.servesPodsOf(ca)))
	}
}

func TestRenderTakesTheKeysOfAnyMomentInARotation(t *testing.T) {
	h := newHost(t, "a", nil)
	oldCA, steps := h.file(node.CAFile), begin(h, "first").steps()
	must(t, steps[0](h))
	trusting := h.clone()
	// The first changes are those of the authorities.
	for _, killed := range append(h.clone().killedIn(steps[1])[:8], h) {
		recovered := newHost(t, "a", killed.below(node.PKIDir))
		must(t, errors.Join(recovered.reaches(trusting), trusting.reaches(recovered), recovered.servesPodsOf(oldCA)))
	}
}

func TestARotationThatWasGivenUpYieldsToTheNext(t *testing.T) {
	a := newHost(t, "a", nil)
	b, oldCA, first := a.join("b"), a.file(node.CAFile), begin(a, "first").steps()
	must(t, errors.Join(first[0](a), first[0](b), first[1](a)))
	for _, step := range begin(a, "second").steps() {
		for _, h := range []*host{b, a} {
			must(t, step(h))
			must(t, errors.Join(a.reaches(b), b.reaches(a), h.servesPodsOf(oldCA)))
		}
	}
}

func TestStepsOutOfOrderChangeNothing(t *testing.T) {
	h := newHost(t, "a", nil)
	other, unprepared, r := begin(h.clone(), "first"), h.clone(), begin(h, "first")
	steps := r.steps()
	unprepared.unchangedBy("a reissue with no keys", func() { wantError(t, steps[1](unprepared), "not prepared") })
	h.unchangedBy("a step out of order", func() {
		wantError(t, h.trustAll(h.cluster, "first", other.ca), "another rotation")
		wantError(t, h.trustAll(h.cluster, "second", r.ca), "another rotation")
		wantError(t, steps[1](h), "lacks the next authority")
		wantError(t, steps[2](h), "still signs with the old CA")
	})
	peer := h.pair(inPKI("etcd/peer.crt"))
	must(t, errors.Join(steps[0](h), steps[1](h), h.writePair("etcd/peer", peer)))
	h.unchangedBy("a drop too soon", func() { wantError(t, steps[2](h), inPKI("etcd/peer.crt")) })
	for _, text := range []string{"", "junk", r.public + other.public, string(peer.Cert)} {
		_, err := parsePublic(text)
		wantError(t, err, "not one authority")
		if !slices.Contains(DependsOnOld(h.list(false), text), node.CAFile) {
			t.Errorf("a node is taken to trust %.10q", text)
		}
	}
	if got := DependsOnOld(nil, r.public); !slices.Equal(got, []string{node.CAFile}) {
		t.Errorf("a node with no report depends on %v", got)
	}
}
