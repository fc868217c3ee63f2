package peer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func kubeletSum() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(kubelet))) }

func pinning(name string, variables ...string) appsv1.DaemonSet {
	var set appsv1.DaemonSet
	set.Name, set.Spec.Template.Spec.Containers = name, []corev1.Container{{}}
	for _, variable := range variables {
		key, value, _ := strings.Cut(variable, "=")
		set.Spec.Template.Spec.Containers[0].Env = append(set.Spec.Template.Spec.Containers[0].Env, corev1.EnvVar{Name: key, Value: value})
	}
	return set
}

// withSite gives a node a release site, and a pool that pins the kubelet for arm64.
func (n controlPlane) withSite(t *testing.T, handler http.HandlerFunc) {
	site, dir := httptest.NewServer(handler), t.TempDir()
	t.Cleanup(site.Close)
	n.fetcher.mu.Lock()
	defer n.fetcher.mu.Unlock()
	n.fetcher.failureTTL = time.Hour
	n.fetcher.upstream = upstream{
		daemonSets: func(context.Context) ([]appsv1.DaemonSet, error) {
			return []appsv1.DaemonSet{pinning("kubelet-pool-edge", "KUBELET_VERSION=1.34.0", "KUBELET_SHA256_ARM64="+kubeletSum())}, nil
		},
		site: func() (download.Downloader, string, error) { return download.Downloader{Dir: dir}, site.URL, nil },
	}
}

func TestOnlyWhatAKubeletDaemonSetPinsIsWanted(t *testing.T) {
	const version = "KUBELET_VERSION=1.34.0"
	for name, c := range map[string]struct {
		set  appsv1.DaemonSet
		want pinnedKubelet
	}{
		"the cluster's": {
			pinning("kubelet", "KUBELET_SHA256_AMD64=ff", "KUBELET_SHA256_ARM64=ab", version), pinnedKubelet{"1.34.0", "arm64", "ab"},
		},
		"pasted":            {pinning("kubelet-pool-a", version, "KUBELET_SHA256_AMD64=AB\n"), pinnedKubelet{"1.34.0", "amd64", "ab"}},
		"another DaemonSet": {pinning("kubelets", version, "KUBELET_SHA256_AMD64=ab"), pinnedKubelet{}},
		"another variable":  {pinning("kubelet", version, "OWN=ab"), pinnedKubelet{}},
		"no version":        {pinning("kubelet", "KUBELET_SHA256_AMD64=ab"), pinnedKubelet{}},
	} {
		if got, ok := findPin([]appsv1.DaemonSet{pinning("kubelet", version), c.set}, "ab"); got != c.want || ok != (c.want != pinnedKubelet{}) {
			t.Errorf("%s: %+v, %t", name, got, ok)
		}
	}
}

func TestAMissingKubeletIsFetchedOnceForAllWhoWait(t *testing.T) {
	c, gate := newCluster(t), make(chan struct{})
	n := c.addNode()
	var downloads atomic.Int32
	n.withSite(t, func(w http.ResponseWriter, r *http.Request) {
		<-gate
		if r.URL.Path == "/v1.34.0/bin/linux/arm64/kubelet" {
			downloads.Add(1)
			_, _ = io.WriteString(w, kubelet)
		}
	})
	var workers errgroup.Group
	for range 3 {
		client, d, into := c.client(), download.Downloader{Dir: t.TempDir()}, newStore(t)
		workers.Go(func() error { return client.Kubelet(t.Context(), d, kubeletSum(), into) })
	}
	if status, _ := c.request(http.MethodHead, kubeletsPath+kubeletSum(), ""); status != http.StatusServiceUnavailable {
		t.Errorf("status %d during the download", status)
	}
	close(gate)
	testutil.NoError(t, workers.Wait())
	if downloads.Load() != 1 {
		t.Errorf("%d downloads", downloads.Load())
	}
	n.waitForFetch()
	testutil.NoError(t, n.store.Prune(nil))
	_, err := n.store.Path(kubeletSum())
	testutil.NoError(t, err)
}

func (n controlPlane) waitForFetch() {
	for busy := true; busy; time.Sleep(time.Millisecond) {
		n.fetcher.mu.Lock()
		busy = errors.Is(n.fetcher.attempts[kubeletSum()].err, errFetching)
		n.fetcher.mu.Unlock()
	}
}

func TestAFailedFetchIsRememberedAndBothReasonsAreGiven(t *testing.T) {
	c := newCluster(t)
	n := c.addNode()
	var downloads atomic.Int32
	n.withSite(t, func(w http.ResponseWriter, _ *http.Request) {
		if downloads.Add(1) == 1 {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, kubelet)
	})
	own := httptest.NewServer(http.NotFoundHandler())
	defer own.Close()
	fetch := func() error {
		return c.client().KubeletOrRelease(t.Context(), download.Downloader{Dir: t.TempDir()}, own.URL, "1.34.0", kubeletSum(), newStore(t))
	}
	for range 2 {
		wantError(t, fetch(), "404 Not Found", "it does not have it", "403 Forbidden")
	}
	n.fetcher.mu.Lock()
	n.fetcher.failureTTL = 0
	n.fetcher.mu.Unlock()
	testutil.NoError(t, fetch())
	n.waitForFetch()
}

func TestWhatMayNotBeFetchedIsNot(t *testing.T) {
	rules := func(text string) func(*upstream) {
		return func(u *upstream) { u.rulesFile = write(t, t.TempDir(), "sources.yaml", []byte(text)) }
	}
	listing := func(err error) func(*upstream) {
		return func(u *upstream) {
			u.daemonSets = func(context.Context) ([]appsv1.DaemonSet, error) { return nil, err }
		}
	}
	for want, change := range map[string]func(*upstream){
		"no kubelet DaemonSet pins it":            listing(nil),
		"cannot tell whether":                     listing(errors.New("the API is away")),
		"does not allow kubelets to be":           rules("images: [registry.example.com]"),
		"does not allow the kubelet with SHA-256": rules("releases: true\nchecksums: [" + strings.Repeat("a", 64) + "]"),
		"sources.yaml:1":                          rules("release: true"),
	} {
		c := newCluster(t)
		n := c.addNode()
		n.withSite(t, func(http.ResponseWriter, *http.Request) { t.Errorf("%s: the release site was asked", want) })
		n.fetcher.mu.Lock()
		change(&n.fetcher.upstream)
		n.fetcher.mu.Unlock()
		wantError(t, c.client().Kubelet(t.Context(), download.Downloader{Dir: t.TempDir()}, kubeletSum(), newStore(t)), want)
	}
}

func TestABundleComesFromTheNodeThatHasIt(t *testing.T) {
	c, digest := newCluster(t), kubeletSum()
	c.addNode()
	offering := c.addNode()
	client := c.client()
	client.node.Root = t.TempDir()
	fetch := func() error {
		path, err := client.Bundle(t.Context(), download.Downloader{}, digest)
		if content, _ := os.ReadFile(path); err == nil && string(content) != kubelet {
			t.Errorf("%s holds %q", path, content)
		}
		return err
	}
	wantError(t, fetch(), "it does not have it")
	write(t, offering.bundleDir, digest, []byte("damaged"))
	wantError(t, fetch(), "it has SHA-256")
	write(t, offering.bundleDir, digest, []byte(kubelet))
	write(t, client.node.Path(bundle.Dir), digest, []byte("a damaged copy"))
	testutil.NoError(t, fetch())
	client.Addresses = nil
	testutil.NoError(t, fetch())

	_, err := client.Bundle(t.Context(), download.Downloader{}, "../settings.json")
	wantError(t, err, "is not a bundle's SHA-256")
	if status, _ := c.request(http.MethodGet, bundlesPath+".link", ""); status != http.StatusBadRequest {
		t.Errorf("status %d", status)
	}
}
