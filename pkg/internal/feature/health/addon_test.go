package health

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/probe"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestKubeProxyMustHaveWrittenTheRulesOfTheClustersFamily(t *testing.T) {
	for _, c := range []struct {
		series, service string
		want            bool
	}{
		{`{ip_family="IPv4"} 1.7e+09`, "10.96.0.1", true},
		{`{ip_family="IPv6"} 1.7e+09`, "10.96.0.1", false},
		{`{ip_family="IPv6"} 1.7e+09`, "fd00::1", true},
		{` 1.7e+09`, "10.96.0.1", true},
		{` 0`, "10.96.0.1", false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, "# TYPE %s gauge\n%[1]s%s\n", "kubeproxy_sync_proxy_rules_last_timestamp_seconds", c.series)
		}))
		if got := hasWrittenRules(testutil.Must(probe.Metrics(t.Context(), server.URL)), c.service); got != c.want {
			t.Errorf("%s for %s: got %t", c.series, c.service, got)
		}
		server.Close()
	}
	if hasWrittenRules(nil, "10.96.0.1") {
		t.Error("no metric counts as a write")
	}
}
