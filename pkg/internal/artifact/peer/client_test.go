package peer

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func TestTheNodeThatHasItIsFound(t *testing.T) {
	c := newCluster(t)
	c.listen()
	c.addNode()
	sha := c.addNode().prove(t)

	proven, err := c.client().ProvenKubelet(t.Context())
	testutil.NoError(t, err)
	if !reflect.DeepEqual(proven, ProvenKubelet{Version: "v1.34.3", SHA256: sha, Arch: runtime.GOARCH, Args: []string{"--v=2"}}) {
		t.Errorf("%+v", proven)
	}

	var totals []int64
	into, d := newStore(t), download.Downloader{Dir: t.TempDir(), Progress: func(_, total int64) { totals = append(totals, total) }}
	write(t, d.Dir, sha+".partial", []byte(kubelet[:10]))
	testutil.NoError(t, c.client().Kubelet(t.Context(), d, sha, into))
	if _, err := into.Path(sha); err != nil || !slices.Contains(totals, int64(len(kubelet))) {
		t.Errorf("%v, with progress towards %v", err, totals)
	}
	testutil.NoError(t, NodeClient(nodestate.Node{Root: t.TempDir()}).Kubelet(t.Context(), d, sha, into))
}

func TestAFailedDownloadMovesToTheNextNode(t *testing.T) {
	c, spoiled := newCluster(t), make(chan struct{})
	c.addFaultyNode(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "junk")
		if r.Method == http.MethodGet {
			close(spoiled)
		}
	})
	c.addFaultyNode(func(w http.ResponseWriter, _ *http.Request) {
		<-spoiled
		_, _ = io.WriteString(w, kubelet)
	})
	sha, into := fmt.Sprintf("%x", sha256.Sum256([]byte(kubelet))), newStore(t)
	testutil.NoError(t, c.client().Kubelet(t.Context(), download.Downloader{Dir: t.TempDir()}, sha, into))
	_, err := into.Path(sha)
	testutil.NoError(t, err)
}

func TestEachNodesFailureIsNamed(t *testing.T) {
	c := newCluster(t)
	c.addNode()
	c.addFaultyNode(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"version":"v1.34.3","arch":"amd64","sha256":"short"}`)
	})
	c.addFaultyNode(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxResponseSize+1)) })
	c.addresses = append(c.addresses, "cp-1")
	_, err := c.client().ProvenKubelet(t.Context())
	wantError(t, err, "127.0.0.2: it does not have it", "127.0.0.3: its answer does not describe",
		"127.0.0.4: its answer is larger than 1 MiB", "cp-1: it is not an IP")

	_, err = NodeClient(nodestate.Node{Root: t.TempDir()}).ProvenKubelet(t.Context())
	wantError(t, err, "none is known")
	wantError(t, c.client().Kubelet(t.Context(), download.Downloader{}, "short", newStore(t)), "is not a SHA-256")
}

func TestASilentNodeIsGivenUp(t *testing.T) {
	c := newCluster(t)
	c.listen()
	client := c.client()
	client.connectTimeout = 10 * time.Millisecond
	_, err := client.ProvenKubelet(t.Context())
	wantError(t, err, "timeout", "\ncheck that port")
}

func TestUnusableCredentialsAreNamed(t *testing.T) {
	c, dir, now := newCluster(t), t.TempDir(), time.Now()
	pair := c.issue(worker(), now.Add(-3*time.Hour))
	ca := write(t, dir, "ca", c.ca.Cert)
	expired := write(t, dir, "old", slices.Concat(pair.Cert, pair.Key))
	missing := filepath.Join(dir, "missing")
	for want, files := range map[string][2]string{
		"the cluster's CA":        {missing, expired},
		"this node's certificate": {ca, missing},
		"does not hold":           {ca, ca},
		"expired at":              {ca, expired},
	} {
		_, err := nodeTLS(files[0], files[1], now)
		wantError(t, err, want)
	}
}
