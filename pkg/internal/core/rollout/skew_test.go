package rollout

import (
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func TestBounds(t *testing.T) {
	for _, c := range []struct{ kubelet, servers, refusal string }{
		{"1.34.3", "v1.34.0", ""},
		{"v1.31.0", "v1.34.3", ""},
		{"1.9.0", "v1.10.0", ""},
		{"1.34.0-rc.1", "v1.34.1-eks-123", ""},
		{"1.34.0", "latest v1.34.0", ""},
		{"1.35.0", "v1.34.3", "newer than the API server 1.34.3"},
		{"2.0.0", "v1.34.3", "newer than"},
		{"1.30.9", "v1.34.0", "more than 3 minors behind"},
		{"1.34.0", "v1.34.0 v1.33.4", "newer than the API server 1.33.4"},
		{"1.30.0", "v1.33.4 v1.34.0", "behind the API server 1.34.0"},
		{"1.33.1", "v1.34.0", "purged"},
		{"v1.33.1", "", "purged"},
		{"1.33.10", "v1.34.0", ""},
		{"", "v1.34.0", "not a kubelet's version"},
	} {
		err := VersionBounds{APIServers: strings.Fields(c.servers), Purged: []string{"1.33.1"}}.Check(c.kubelet)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("kubelet %q under %q: got %v, want %q", c.kubelet, c.servers, err, c.refusal)
		}
	}
}

func TestOnlyTheFirstFallbackMayBeOutOfBounds(t *testing.T) {
	bounds := VersionBounds{APIServers: []string{"v1.34.0"}, Purged: []string{"1.33.1"}}
	for kept, want := range map[string]string{"": "", "1.34.0 1.33.4": "1.34.0 1.33.4", "1.34.0 1.33.1": "1.34.0", "1.33.1 1.30.0": "1.33.1"} {
		var revisions []nodestate.Revision
		for version := range strings.FieldsSeq(kept) {
			revisions = append(revisions, nodestate.Revision{Version: version})
		}
		hasVersion := func(r nodestate.Revision, v string) bool { return r.Version == v }
		if got := bounds.Fallbacks(revisions); !slices.EqualFunc(got, strings.Fields(want), hasVersion) {
			t.Errorf("%q: got %v, want %q", kept, got, want)
		}
	}
}
