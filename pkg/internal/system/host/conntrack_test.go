package host

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestConntrackSettingsOnlyReplaceSmallerOrDefaultValues(t *testing.T) {
	for want, present := range map[string][4]string{
		"65536 262144 86400 3600": {"4096", "65536", "432000", "60"},
		"262144 86400":            {"262144", "262144", "86400", "10"},
		"":                        {"262144", "1048576", "600", ""},
	} {
		k := kernel{Node: nodestate.Node{Root: t.TempDir()}}
		for i, name := range []string{"buckets", "max", "tcp_timeout_established", "tcp_timeout_close_wait"} {
			testutil.NoError(t, fsutil.WriteFile(k.Path("/proc/sys/net/netfilter/nf_conntrack_"+name), []byte(present[i]+"\n"), 0o644))
		}
		var values []string
		for _, setting := range k.conntrackSysctls(8) {
			values = append(values, setting.value)
		}
		if got := strings.Join(values, " "); got != want {
			t.Errorf("over %q it sets %q, want %q", present, got, want)
		}
	}
}
