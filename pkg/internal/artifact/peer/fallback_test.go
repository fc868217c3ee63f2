package peer

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestTheReleaseSiteComesLast(t *testing.T) {
	var asked atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		if !strings.HasPrefix(r.URL.Path, "/v1.34.3/") {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, kubelet)
	}))
	defer site.Close()
	c := newCluster(t)
	n := c.addNode()
	fetch := func(version string) error {
		sha := fmt.Sprintf("%x", sha256.Sum256([]byte(kubelet)))
		return c.client().KubeletOrRelease(t.Context(), download.Downloader{Dir: t.TempDir()}, site.URL, version, sha, newStore(t))
	}

	wantError(t, fetch("v1.34.99"), "404", "it does not have it")
	testutil.NoError(t, fetch("v1.34.3"))
	n.prove(t)
	testutil.NoError(t, fetch("v1.34.3"))
	if asked.Load() != 2 {
		t.Errorf("the release site was asked %d times", asked.Load())
	}
}
