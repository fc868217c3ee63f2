package install

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

func TestNothingFromBeforeARotationReplacesTheCA(t *testing.T) {
	key, keyErr := pki.NewKey()
	old, oldErr := pki.NewAuthority("ca", key, time.Now(), time.Hour)
	next, nextErr := pki.NewRotationAuthority("ca", time.Now(), time.Hour)
	if err := errors.Join(keyErr, oldErr, nextErr); err != nil {
		t.Fatal(err)
	}
	both := slices.Concat(next.Cert, old.Cert)
	for name, test := range map[string]struct {
		own, given, want []byte
		refused          bool
	}{
		"a blank host":           {nil, old.Cert, old.Cert, false},
		"a bundle for one":       {old.Cert, both, both, false},
		"one of a bundle":        {both, old.Cert, both, false},
		"the old one, when gone": {next.Cert, old.Cert, next.Cert, true},
	} {
		node := nodestate.Node{Root: t.TempDir()}
		path := node.Path(nodestate.CAFile)
		if err := fsutil.WriteFile(path, test.own, 0o644); err != nil {
			t.Fatal(err)
		}
		err := WriteCA(node, test.given)
		if got, _ := os.ReadFile(path); (err != nil) != test.refused || !bytes.Equal(got, test.want) {
			t.Errorf("%s: %d authorities, %v", name, len(pki.Certificates(got)), err)
		}
	}
}
