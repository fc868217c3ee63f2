package image

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func TestRegistryWithStorageAtAnotherPrivateAddress(t *testing.T) {
	content := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	var reads, writes atomic.Int32
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s %s carried credentials to the storage", r.Method, r.URL.Path)
		}
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			reads.Add(1)
		} else {
			writes.Add(1)
		}
		content.ServeHTTP(w, r)
	}))
	t.Cleanup(storage.Close)
	byAddress := serve(t, func(w http.ResponseWriter, r *http.Request) bool {
		switch _, password, _ := r.BasicAuth(); {
		case password != "right":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodPost:
			started := httptest.NewRecorder()
			content.ServeHTTP(started, r)
			w.Header().Set("Location", storage.URL+started.Header().Get("Location"))
			w.WriteHeader(started.Code)
		case r.Method != http.MethodPut && r.URL.Path != "/v2/":
			http.Redirect(w, r, storage.URL+r.URL.Path, http.StatusTemporaryRedirect)
		default:
			content.ServeHTTP(w, r)
		}
		return false
	})
	// The registry is called localhost, so that the storage's loopback address is another host.
	to := named(t, strings.Replace(byAddress.tag.RegistryStr(), "127.0.0.1", "localhost", 1)+"/team/kubelet")
	logIn(t, to, "right")
	built := build(t, amd64)
	check(t, built.Push(t.Context(), to, true))
	if reads.Swap(0) == 0 || writes.Load() == 0 {
		t.Error("the push did not both check and upload blobs at the storage")
	}

	pulled := &Remote{client: &registryClient{repository: to.tag.Repository}, documents: map[v1.Hash][]byte{}}
	check(t, pulled.client.connect(t.Context(), "pull", true))
	manifest, err := pulled.fetchManifest(t.Context(), to.tag.TagStr())
	check(t, err)
	if manifest.Digest.String() != built.Digest() || reads.Load() == 0 {
		t.Errorf("fetched %s with %d reads of the storage, want %s", manifest.Digest, reads.Load(), built.Digest())
	}
}

func TestOnlyPrivateAddressesCountAsStorage(t *testing.T) {
	for host, want := range map[string]bool{
		"10.0.0.5:9000": true, "[fd12::5]:9000": true, "127.0.0.2": true,
		"169.254.0.1": false, "[fe80::1]": false, "0.0.0.0": false, "192.0.2.1": false, "minio.example": false,
	} {
		if got := isPrivateIP(&url.URL{Host: host}); got != want {
			t.Errorf("%s: got %t, want %t", host, got, want)
		}
	}
}
