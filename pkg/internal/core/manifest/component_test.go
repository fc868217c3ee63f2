package manifest

import (
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestOwnFlagsAreRenderedForTheVersionsThatHaveThem(t *testing.T) {
	const old, common, recent = "--cloud-provider=external", "--v=2", "--emulation-forward-compatible"
	all := component{Flags: []string{old, common, recent}, TemporaryFlags: []string{old, common, recent}}
	for version, want := range map[string][]string{"1.32.3": {old, common}, "1.34.3": {common, recent}} {
		known, err := versions.FlagsOf(version)
		testutil.NoError(t, err)
		if got := all.withoutUnsupportedFlags(known, names.APIServer); !slices.Equal(got.Flags, want) || !slices.Equal(got.TemporaryFlags, want) {
			t.Errorf("%s gets %+v", version, got)
		}
	}
}
