package image

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// serve starts a registry, for a user with no credentials yet. Only requests that gate passes reach it.
func serve(t *testing.T, gate func(http.ResponseWriter, *http.Request) bool) Name {
	t.Helper()
	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "REGISTRY_AUTH_FILE"} {
		t.Setenv(variable, t.TempDir())
	}
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gate(w, r) {
			inner.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return named(t, server.Listener.Addr().String()+"/team/kubelet")
}

func logIn(t *testing.T, to Name, password string) {
	t.Helper()
	config := fmt.Sprintf(`{"auths": {%q: {"username": "me", "password": %q}}}`, to.tag.RegistryStr(), password)
	check(t, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), []byte(config), 0o600))
}

func TestPushSurvivesAFailureAndUploadsEachBlobOnce(t *testing.T) {
	var uploads atomic.Int32
	to := serve(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("digest") && uploads.Add(1) == 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return false
		}
		return true
	})
	built := build(t, amd64, arm64)
	check(t, built.Push(t.Context(), to, true))
	check(t, built.Push(t.Context(), to, true))
	if n := uploads.Load(); n != 5 {
		t.Errorf("%d uploads, want two layers, two configs and the failure", n)
	}
	for arch, binary := range map[string]string{"amd64": amd64, "arm64": arm64} {
		img, err := remote.Image(to.tag.Digest(built.Digest()), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		check(t, err)
		wantKubelet(t, img, arch, binary)
	}
}

func TestPushUsesDockersCredentials(t *testing.T) {
	to := serve(t, func(w http.ResponseWriter, r *http.Request) bool {
		if _, password, _ := r.BasicAuth(); password != "right" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return false
		}
		return true
	})
	built := build(t, amd64)
	logIn(t, to, "hunter2")
	if text := fmt.Sprint(built.Push(t.Context(), to, true)); !strings.Contains(text, "docker login") || strings.Contains(text, "hunter2") {
		t.Errorf("with the wrong password: %s", text)
	}
	logIn(t, to, "right")
	check(t, built.Push(t.Context(), to, true))
	pushed, err := remote.Head(to.tag, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	check(t, err)
	if pushed.Digest.String() != built.Digest() || !pushed.MediaType.IsImage() {
		t.Errorf("the tag names %+v", pushed)
	}
}

func TestPushGetsAToken(t *testing.T) {
	to := serve(t, func(w http.ResponseWriter, r *http.Request) bool {
		switch _, password, _ := r.BasicAuth(); {
		case r.Header.Get("Authorization") == "Bearer granted":
			return true
		case r.URL.Path == "/token" && password == "right" && r.FormValue("scope") == "repository:team/kubelet:push,pull":
			_, _ = io.WriteString(w, `{"token": "granted"}`)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
		return false
	})
	logIn(t, to, "right")
	check(t, build(t, amd64).Push(t.Context(), to, true))
}

func TestPlainHTTPNeedsInsecure(t *testing.T) {
	to := serve(t, func(_ http.ResponseWriter, r *http.Request) bool {
		t.Errorf("%s %s came in plain HTTP", r.Method, r.URL)
		return true
	})
	if err := build(t, amd64).Push(t.Context(), to, false); !strings.Contains(fmt.Sprint(err), "add --insecure") {
		t.Error(err)
	}
}

func TestFailedPushMovesNoTag(t *testing.T) {
	to := serve(t, func(w http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/manifests/sha256:") {
			w.WriteHeader(http.StatusBadRequest)
			return false
		}
		return true
	})
	if err := build(t, amd64, arm64).Push(t.Context(), to, true); !strings.Contains(fmt.Sprint(err), "400") {
		t.Error(err)
	}
	if _, err := remote.Head(to.tag); err == nil {
		t.Error("the tag exists")
	}
}
