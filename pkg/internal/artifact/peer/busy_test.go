package peer

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// newBusyCluster has one node, which has no free transfer slot for as many requests as a download has attempts.
func newBusyCluster(t *testing.T) (c *cluster, requests *atomic.Int32) {
	c, requests = newCluster(t), new(atomic.Int32)
	c.addFaultyNode(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && requests.Add(1) <= 4 {
			http.Error(w, "too many transfers", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, kubelet)
	})
	return c, requests
}

func TestABundleWaitsForABusyNode(t *testing.T) {
	t.Parallel()
	c, _ := newBusyCluster(t)
	client := c.client()
	client.node.Root = t.TempDir()
	_, err := client.Bundle(t.Context(), download.Downloader{}, kubeletSum())
	testutil.NoError(t, err)
}

func TestAKubeletWaitsForABusyNodeOnlyIfTheReleaseSiteFails(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		siteStatus   int
		nodeRequests int32
	}{"the site has it": {http.StatusOK, 4}, "the site fails": {http.StatusForbidden, 5}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(test.siteStatus)
				_, _ = io.WriteString(w, kubelet)
			}))
			defer site.Close()
			c, requests := newBusyCluster(t)
			d := download.Downloader{Dir: t.TempDir()}
			testutil.NoError(t, c.client().KubeletOrRelease(t.Context(), d, site.URL, "1.34.0", kubeletSum(), newStore(t)))
			if got := requests.Load(); got != test.nodeRequests {
				t.Errorf("the node was asked %d times, want %d", got, test.nodeRequests)
			}
		})
	}
}
