package token

import (
	"slices"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestNoTokenIsMadeDuringARotation(t *testing.T) {
	old, next := newCA(), testutil.Must(pki.NewRotationAuthority("ca", noon(), time.Hour)).Pair
	both := pki.Pair{Cert: slices.Concat(old.Cert, next.Cert), Key: old.Key}
	_, err := Create(t.Context(), fakeCluster(both, "api:443"), Options{TTL: time.Hour}, noon())
	wantError(t, err, "being rotated")
	keys := Keys{Files: map[string][]byte{"ca.crt": both.Cert, "ca.key": both.Key}}
	_, err = Create(t.Context(), fakeCluster(old, "api:443"), Options{TTL: time.Hour, ControlPlane: true, Keys: keys}, noon())
	wantError(t, err, "being rotated")

	// A user's own CA may come with its issuer.
	for _, ca := range []pki.Pair{next, {Cert: slices.Concat(old.Cert, newCA().Cert)}} {
		made := testutil.Must(Create(t.Context(), fakeCluster(ca, "api:443"), Options{TTL: time.Hour}, noon()))
		if made.CAHash != Pin(pki.Certificates(ca.Cert)[0]) {
			t.Errorf("the pin is %s", made.CAHash)
		}
	}
}
