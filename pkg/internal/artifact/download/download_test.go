package download

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const kubelet = "the bytes of a kubelet, in some number"

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func site(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func serve(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			_, _ = fmt.Fprintf(w, "%s  name\r\n", strings.ToUpper(digest(content)))
			return
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	}
}

func downloader(t *testing.T) Downloader {
	return Downloader{Dir: t.TempDir(), retryDelay: time.Microsecond}
}

// fetch downloads the kubelet, and checks that it is in the store just if that succeeded.
func fetch(t *testing.T, d Downloader, url string) error {
	t.Helper()
	into := store.New(statefile.Dir{t.TempDir()})
	err := d.Kubelet(t.Context(), url, "1.34.3", "amd64", digest(kubelet), into)
	if _, stored := into.Path(digest(kubelet)); (stored == nil) != (err == nil) {
		t.Errorf("the download gives %v, and the store %v", err, stored)
	}
	return err
}

func TestKubeletResumesAKilledDownload(t *testing.T) {
	for name, test := range map[string]struct {
		partial     string
		ignoreRange bool
		ranges      []string
	}{
		"half":             {partial: kubelet[:10], ranges: []string{"bytes=10-"}},
		"whole":            {partial: kubelet, ranges: []string{"bytes=38-"}},
		"damaged":          {partial: "junk", ranges: []string{"bytes=4-", ""}},
		"server sends all": {partial: kubelet[:10], ignoreRange: true, ranges: []string{"bytes=10-"}},
	} {
		t.Run(name, func(t *testing.T) {
			d, asked := downloader(t), make(chan string, 16)
			partial := filepath.Join(d.Dir, digest(kubelet)+".partial")
			testutil.NoError(t, os.WriteFile(partial, []byte(test.partial), 0o600))
			testutil.NoError(t, fetch(t, d, site(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/v1.34.3/bin/linux/amd64/kubelet" {
					t.Errorf("asked for %s", r.URL.Path)
				}
				asked <- r.Header.Get("Range")
				if test.ignoreRange {
					r.Header.Del("Range")
				}
				serve(kubelet)(w, r)
			})))
			var ranges []string
			for len(asked) > 0 {
				ranges = append(ranges, <-asked)
			}
			if !slices.Equal(ranges, test.ranges) {
				t.Errorf("asked for ranges %q, want %q", ranges, test.ranges)
			}
			if _, err := os.Stat(partial); err == nil {
				t.Error("the partial file is left")
			}
		})
	}
}

func TestKubeletArrivesOverAConnectionThatKeepsBreaking(t *testing.T) {
	d := downloader(t)
	var done, total int64
	d.Progress = func(d, t int64) { done, total = d, t }
	testutil.NoError(t, fetch(t, d, site(t, func(w http.ResponseWriter, r *http.Request) {
		offset, _ := strconv.Atoi(strings.Trim(r.Header.Get("Range"), "bytes=-"))
		w.Header().Set("Content-Length", strconv.Itoa(len(kubelet)-offset))
		if offset > 0 {
			w.WriteHeader(http.StatusPartialContent)
		}
		_, _ = w.Write([]byte(kubelet[offset:min(offset+3, len(kubelet))]))
	})))
	if done != int64(len(kubelet)) || total != done {
		t.Errorf("progress ends at %d of %d", done, total)
	}
}

func TestFailuresNameTheCauseAndNoPassword(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for want, test := range map[string]struct {
		handler  http.HandlerFunc
		requests int32
	}{
		"not " + digest(kubelet): {serve("something else"), 1},
		"version was released":   {status(http.StatusNotFound), 1},
		"its credentials":        {status(http.StatusForbidden), 1},
		"503":                    {status(http.StatusServiceUnavailable), maxAttempts},
		"larger than 512 MiB": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(store.MaxSize+1))
			_, _ = w.Write([]byte(kubelet))
		}, 1},
	} {
		var requests atomic.Int32
		url := site(t, func(w http.ResponseWriter, r *http.Request) { requests.Add(1); test.handler(w, r) })
		err := fetch(t, downloader(t), strings.Replace(url, "//", "//user:hunter2@", 1))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || requests.Load() != test.requests {
			t.Errorf("after %d requests: %v; want %q after %d", requests.Load(), err, want, test.requests)
		}
	}
}

func TestAStalledServerIsGivenUp(t *testing.T) {
	d := downloader(t)
	d.stallTimeout = time.Millisecond
	err := fetch(t, d, site(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	if err == nil || !strings.Contains(err.Error(), "nothing arrived") {
		t.Errorf("got %v", err)
	}
}

func TestPublishedChecksum(t *testing.T) {
	sha, err := downloader(t).KubeletSHA256(t.Context(), site(t, serve(kubelet)), "v1.34.3", "amd64")
	if sha != digest(kubelet) {
		t.Errorf("got %q, %v", sha, err)
	}
	portal := site(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>Log in</html>")) })
	_, err = downloader(t).KubeletSHA256(t.Context(), portal, "1.34.3", "amd64")
	if err == nil || !strings.Contains(err.Error(), "no SHA-256") {
		t.Errorf("a login page gives %v", err)
	}
}

// archive holds each regular file's own name as its content.
func archive(t *testing.T, headers ...tar.Header) string {
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	writer := tar.NewWriter(zipped)
	for _, header := range headers {
		content := ""
		if header.Linkname == "" {
			content = header.Name
		}
		header.Size = int64(len(content))
		testutil.NoError(t, writer.WriteHeader(&header))
		_, err := writer.Write([]byte(content))
		testutil.NoError(t, err)
	}
	testutil.NoError(t, errors.Join(writer.Close(), zipped.Close()))
	return buffer.String()
}

func TestCNIPluginsTakesOnlyMissingPlugins(t *testing.T) {
	root := t.TempDir()
	binDir := root + "/bin"
	testutil.NoError(t, errors.Join(os.Mkdir(binDir, 0o755), os.WriteFile(binDir+"/portmap", []byte("the host's"), 0o755)))
	url := site(t, serve(archive(t,
		tar.Header{Name: "../bridge"}, tar.Header{Name: root + "/absolute"},
		tar.Header{Name: "bridge", Typeflag: tar.TypeSymlink, Linkname: "../linked"},
		tar.Header{Name: "./bridge"}, tar.Header{Name: "./vlan"}, tar.Header{Name: "./portmap"},
		tar.Header{Name: "./host-local"}, tar.Header{Name: "./loopback"})))
	testutil.NoError(t, downloader(t).CNIPlugins(t.Context(), url, "v1.9.1", "amd64", binDir))

	outside, _ := filepath.Glob(root + "/*")
	inside, _ := filepath.Glob(binDir + "/*")
	if len(outside) != 1 || len(inside) != 4 {
		t.Errorf("wrote %v and %v", outside, inside)
	}
	for name, want := range map[string]string{"bridge": "./bridge", "portmap": "the host's"} {
		if got, _ := os.ReadFile(binDir + "/" + name); string(got) != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	testutil.NoError(t, downloader(t).CNIPlugins(t.Context(), "no site is needed now", "v1.9.1", "amd64", binDir))
}

func TestCNIPluginsNamesWhatAnArchiveLacks(t *testing.T) {
	url := site(t, serve(archive(t, tar.Header{Name: "bridge"})))
	err := downloader(t).CNIPlugins(t.Context(), url, "v1.9.1", "amd64", t.TempDir())
	if err == nil || !strings.Contains(err.Error(), "lacks host-local") {
		t.Errorf("got %v", err)
	}
}

func TestTheEnvironmentsProxyBeatsTheSavedOne(t *testing.T) {
	got := proxyConfig(&httpproxy.Config{HTTPSProxy: "now"}, []string{"HTTPS_PROXY=saved", "no_proxy=a,b"})
	if got.HTTPSProxy != "now" || got.NoProxy != "a,b" {
		t.Errorf("got %+v", got)
	}
}
