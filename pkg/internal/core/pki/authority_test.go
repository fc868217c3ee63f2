package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const day = 24 * time.Hour

func noon() time.Time { return time.Date(2030, 5, 1, 12, 0, 0, 999, time.UTC) }

func newCA() Authority {
	return testutil.Must(NewAuthority("test", testutil.Must(NewKey()), noon(), 10*day))
}

func TestEnsureReissuesOnlyWhatIsWrong(t *testing.T) {
	type request struct {
		ca       Authority
		profile  Profile
		now      time.Time
		lifetime time.Duration
	}
	first := request{newCA(), Client("alice", "staff"), noon().Add(day), 2 * day}
	first.profile.Hosts = []string{"a.example", "192.0.2.1", "2001:db8::1"}
	old := testutil.Must(first.ca.Ensure(Pair{}, first.profile, first.now, first.lifetime))
	for name, test := range map[string]struct {
		change func(*request)
		kept   bool
	}{
		"later":     {func(r *request) { r.now = r.now.Add(day) }, true},
		"respelled": {func(r *request) { r.profile.Hosts = []string{"2001:DB8:0::1", "A.example", "192.0.2.1", "a.example"} }, true},
		"expired":   {func(r *request) { r.now = r.now.Add(3 * day) }, false},
		"early":     {func(r *request) { r.now = noon() }, false},
		"lifetime":  {func(r *request) { r.lifetime = day }, false},
		"name":      {func(r *request) { r.profile.Name = "bob" }, false},
		"groups":    {func(r *request) { r.profile.Groups = nil }, false},
		"usages":    {func(r *request) { r.profile.Usages = nil }, false},
		"hosts":     {func(r *request) { r.profile.Hosts = r.profile.Hosts[:2] }, false},
		"authority": {func(r *request) { r.ca = newCA() }, false},
	} {
		r := first
		test.change(&r)
		got := testutil.Must(r.ca.Ensure(old, r.profile, r.now, r.lifetime))
		if bytes.Equal(got.Cert, old.Cert) != test.kept || !bytes.Equal(got.Key, old.Key) {
			t.Errorf("%s: want the key kept, and the certificate kept: %t", name, test.kept)
		}
		if err := CheckTime(testutil.Must(r.ca.Verify(got)), r.now); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestALeafEndsWithItsAuthority(t *testing.T) {
	ca := newCA()
	pair := testutil.Must(ca.Ensure(Pair{}, Client("alice"), noon(), 100*day))
	if end := testutil.Must(pair.Certificate()).NotAfter; !end.Equal(ca.cert.NotAfter) {
		t.Errorf("it ends at %s", end)
	}
	if again := testutil.Must(ca.Ensure(pair, Client("alice"), noon().Add(day), 100*day)); !bytes.Equal(again.Cert, pair.Cert) {
		t.Error("it was issued again")
	}
}

func TestAnRSAAuthoritySigns(t *testing.T) {
	key := testutil.Must(keyutil.MarshalPrivateKeyToPEM(testutil.Must(rsa.GenerateKey(rand.Reader, 2048))))
	ca := testutil.Must(NewAuthority("test", key, noon(), day))
	pair := testutil.Must(ca.Ensure(Pair{}, Client("alice"), noon(), day))
	if _, err := ca.Verify(Split(slices.Concat(pair.Key, pair.Cert))); err != nil {
		t.Error(err)
	}
}

func TestLoadAuthorityRefuses(t *testing.T) {
	ca := newCA()
	for name, pair := range map[string]Pair{
		"a leaf":      testutil.Must(ca.Ensure(Pair{}, Client("alice"), noon(), day)),
		"another key": {Cert: ca.Cert, Key: testutil.Must(NewKey())},
		"no key":      {Cert: ca.Cert},
	} {
		if _, err := LoadAuthority(pair); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
