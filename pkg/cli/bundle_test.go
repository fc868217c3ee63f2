package cli

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
)

// bundleSources are a mirror with a password, whose every tag is one index, and the release sites.
type bundleSources struct {
	url, digest string
	// arch is not this machine's, which keeps the test's own binary out of the bundles.
	arch    string
	damaged atomic.Bool
	// beforeNextLayer runs once, while a request for the layer waits.
	beforeNextLayer atomic.Pointer[func()]
}

func newBundleSources(t *testing.T) *bundleSources {
	setUpImageBuild(t)
	s := &bundleSources{arch: map[bool]string{true: "amd64", false: "arm64"}[runtime.GOARCH == "arm64"]}
	// One archive stands for each release's file: the CNI plugins, containerd and runc.
	var programs bytes.Buffer
	zipped := gzip.NewWriter(&programs)
	archive := tar.NewWriter(zipped)
	for _, plugin := range download.CNIPluginNames() {
		_ = archive.WriteHeader(&tar.Header{Name: "./" + plugin})
	}
	for _, program := range download.RuntimeProgramNames() {
		_ = archive.WriteHeader(&tar.Header{Name: "bin/" + program})
	}
	problems := []error{archive.Close(), zipped.Close()}
	inner, open := registry.New(registry.Logger(log.New(io.Discard, "", 0))), atomic.Bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isLayer := strings.HasSuffix(r.URL.Path, fmt.Sprintf("%x", sha256.Sum256([]byte(s.arch+" layer"))))
		if isLayer {
			if hook := s.beforeNextLayer.Swap(nil); hook != nil {
				(*hook)()
			}
		}
		switch _, password, _ := r.BasicAuth(); {
		case strings.HasPrefix(r.URL.Path, "/releases/") && strings.Contains(r.URL.Path, ".sha256"):
			_, _ = fmt.Fprintf(w, "%x", sha256.Sum256(programs.Bytes()))
		case strings.HasPrefix(r.URL.Path, "/releases/"):
			_, _ = w.Write(programs.Bytes())
		case !open.Load() && password != "right":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case s.damaged.Load() && isLayer:
			_, _ = io.WriteString(w, "junk")
		default:
			if before, tag, ok := strings.Cut(r.URL.Path, "/manifests/"); ok && strings.HasPrefix(before, "/v2/cache/") && tag != "missing" {
				r.URL.Path = "/v2/all/manifests/" + map[bool]string{true: tag, false: "latest"}[strings.Contains(tag, ":")]
			}
			inner.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)

	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"amd64", "arm64"} {
		img, configErr := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch})
		img, layerErr := mutate.AppendLayers(img, static.NewLayer([]byte(arch+" layer"), types.OCIUncompressedLayer))
		platform := &v1.Platform{OS: "linux", Architecture: arch}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: platform}})
		problems = append(problems, configErr, layerErr)
	}
	host := server.Listener.Addr().String()
	tag, tagErr := name.NewTag(host + "/all")
	digest, digestErr := index.Digest()
	open.Store(true)
	problems = append(problems, tagErr, digestErr, remote.WriteIndex(tag, index),
		os.WriteFile(os.Getenv("DOCKER_CONFIG")+"/config.json",
			fmt.Appendf(nil, `{"auths":{%q:{"username":"me","password":"right"}}}`, host), 0o600))
	open.Store(false)
	if err := errors.Join(problems...); err != nil {
		t.Fatal(err)
	}
	for _, site := range []string{"CNI", "CONTAINERD", "RUNC"} {
		t.Setenv("BOOTLET_"+site+"_RELEASE_URL", server.URL+"/releases")
	}
	s.url, s.digest = server.URL, digest.String()
	return s
}

func (s *bundleSources) create(t *testing.T, line string) (status int, out, errOut string) {
	return runLine(t, append([]string{"bundle", "create", "--mirror", s.url + "/cache", "--arch", s.arch}, strings.Fields(line)...)...)
}

func TestABundleKeepsItsImagesNamesAndDigests(t *testing.T) {
	s := newBundleSources(t)
	const clusterFile = "\ufeffapiVersion: bootlet.io/v1alpha1\r\nkind: Cluster\r\nkubernetesVersion: 1.33.4\r\n"
	if err := os.WriteFile("cluster.yaml", []byte(clusterFile), 0o600); err != nil {
		t.Fatal(err)
	}
	line := "b.tar -o json --config cluster.yaml --disable coredns " +
		"--image busybox --image docker.io/library/busybox:latest --image example.com/app:1@" + s.digest
	status, created, errOut := s.create(t, line)
	var b bundle.Bundle
	if err := json.Unmarshal([]byte(created), &b); status != exitDone || err != nil {
		t.Fatalf("status %d, %v\n%s", status, err, errOut)
	}
	want := []string{
		"registry.k8s.io/kube-proxy:v1.33.4", "registry.k8s.io/networking/kube-network-policies:v0.8.0",
		"docker.io/library/busybox:latest", "example.com/app@" + s.digest,
	}
	if !slices.Equal(b.Images[5:], want) {
		t.Errorf("images %v", b.Images)
	}
	data, _ := os.ReadFile("b.tar")
	if b.Arch != s.arch || b.BootletSHA256 != "" ||
		bytes.Count(data, []byte("64 layer")) != 1 || !bytes.Contains(data, []byte(s.arch+" layer")) {
		t.Errorf("%+v should hold one layer, of its own architecture", b)
	}
	if _, verified, _ := runLine(t, "bundle", "verify", "b.tar", "-o", "json"); verified != created {
		t.Errorf("verify prints %s", verified)
	}
	if _, again, _ := s.create(t, line); again != created {
		t.Errorf("the same again gives %s", again)
	}

	s.damaged.Store(true)
	status, _, errOut = s.create(t, line)
	if after, _ := os.ReadFile("b.tar"); status != exitFailed || !strings.Contains(errOut, "it has SHA-256") || !bytes.Equal(after, data) {
		t.Errorf("a damaged layer gives status %d\n%s", status, errOut)
	}
}

func TestABundleThatCannotBeMadeLeavesNoFile(t *testing.T) {
	s := newBundleSources(t)
	before, _ := os.ReadDir(".")
	refused := func(line string, wantStatus int, want string) {
		t.Helper()
		status, _, errOut := s.create(t, line)
		after, _ := os.ReadDir(".")
		if status != wantStatus || !strings.Contains(errOut, want) || strings.Contains(errOut, "hunter2") || len(after) != len(before) {
			t.Errorf("%s: status %d, and %v\n%s", line, status, after, errOut)
		}
	}
	refused("-", exitUsage, "written to a file")
	refused("b.tar --arch x86_64", exitUsage, "use one of amd64")
	refused("b.tar --image https://me:hunter2@example.com/app", exitUsage, "not an image's name")
	refused("b.tar --mirror quay.io=https://me:hunter2@example.com", exitUsage, "docker login")
	refused("b.tar --mirror "+s.url, exitUsage, "same registry")
	refused("script", exitFailed, "is not a bundle")
	refused("script/b.tar", exitFailed, "can be written")
	refused("b.tar --kubernetes-version 1.34", exitFailed, "all three numbers")
	refused("b.tar --kubernetes-version 1.34.1", exitFailed, "it has SHA-256")
	refused("b.tar --arch s390x", exitFailed, "not built for linux/s390x")
	refused("b.tar --image app:missing", exitFailed, "check the image's name and tag")
	refused("b.tar --mirror registry.k8s.io="+strings.Replace(s.url, "http", "https", 1), exitFailed, "its http:// URL")
	t.Setenv("DOCKER_CONFIG", os.Getenv("HOME"))
	refused("b.tar", exitFailed, "docker login")
}
