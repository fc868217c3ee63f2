package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const (
	amd64 = "\x7fELF\x02\x01............\x3e\x00"
	arm64 = "\x7fELF\x02\x01............\xb7\x00"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t *testing.T, binaries ...string) Image {
	t.Helper()
	kubelets := Kubelets{}
	t.Cleanup(kubelets.Close)
	for _, content := range binaries {
		path := filepath.Join(t.TempDir(), "kubelet")
		check(t, os.WriteFile(path, []byte(content), 0o600))
		check(t, kubelets.AddFile(path, Architectures()))
	}
	built, err := Build("1.34.3", kubelets)
	check(t, err)
	return built
}

func named(t *testing.T, text string) Name {
	t.Helper()
	name, err := ParseName(text, "1.34.3")
	check(t, err)
	return name
}

// unpack lists an archive's entries, and puts its files into a new directory.
func unpack(t *testing.T, r io.Reader) (dir string, listing []string) {
	t.Helper()
	dir = t.TempDir()
	for archive := tar.NewReader(r); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir, listing
		}
		check(t, err)
		listing = append(listing, fmt.Sprintf("%s %o %d:%d %d", h.Name, h.Mode, h.Uid, h.Gid, h.ModTime.Unix()))
		content, err := io.ReadAll(archive)
		check(t, err)
		if h.Typeflag == tar.TypeDir {
			check(t, os.Mkdir(filepath.Join(dir, h.Name), 0o700))
		} else {
			check(t, os.WriteFile(filepath.Join(dir, h.Name), content, 0o600))
		}
	}
}

// wantKubelet reads an image as a runtime would.
func wantKubelet(t *testing.T, img v1.Image, arch, binary string) {
	t.Helper()
	config, err := img.ConfigFile()
	check(t, err)
	layers, err := img.Layers()
	check(t, err)
	version := config.Config.Labels["org.opencontainers.image.version"]
	if config.OS != "linux" || config.Architecture != arch || len(layers) != 1 || version != "v1.34.3" {
		t.Fatalf("%d layers, config %+v", len(layers), config)
	}
	layer, err := layers[0].Uncompressed()
	check(t, err)
	defer func() { _ = layer.Close() }()
	raw, err := io.ReadAll(layer)
	check(t, err)
	if id, _, _ := v1.SHA256(bytes.NewReader(raw)); id != config.RootFS.DiffIDs[0] {
		t.Errorf("the layer is %s, not %s", id, config.RootFS.DiffIDs[0])
	}
	dir, listing := unpack(t, bytes.NewReader(raw))
	want := []string{"usr/ 755 0:0 0", "usr/local/ 755 0:0 0", "usr/local/bin/ 755 0:0 0", "usr/local/bin/kubelet 755 0:0 0"}
	if !slices.Equal(listing, want) {
		t.Errorf("the layer holds %q", listing)
	}
	if got, _ := os.ReadFile(dir + "/usr/local/bin/kubelet"); string(got) != binary {
		t.Errorf("the kubelet is %q", got)
	}
}

// People pin these digests, so no change of code, library or toolchain may move them.
func TestDigestsNeverChange(t *testing.T) {
	const (
		single = "sha256:d75cb217ba263394273f0eeb7cf9b0c5c09a438c7749d83ea634aba7f5304646"
		index  = "sha256:129aeb34e1431c3bc7fb90da6d58a6453cfa835fe3c9ebad073f72db546d0655"
	)
	got := []string{build(t, amd64).Digest(), build(t, amd64, arm64).Digest(), build(t, arm64, amd64).Digest()}
	if !slices.Equal(got, []string{single, index, index}) {
		t.Error(got)
	}
}

func TestDockerArchiveHoldsABinaryOfAnySize(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, size := range []int{len(amd64), 511, 512, 513, 1024 + random.IntN(1<<16), 1024 + random.IntN(1<<16)} {
		binary, path := amd64+strings.Repeat("k", size-len(amd64)), filepath.Join(t.TempDir(), "out.tar")
		name := named(t, "localhost/kubelet")
		check(t, build(t, binary).WriteFile(path, name))
		img, err := tarball.ImageFromPath(path, &name.tag)
		check(t, err)
		wantKubelet(t, img, "amd64", binary)
	}
}

func TestOCIArchiveHoldsEveryArchitecture(t *testing.T) {
	built, path := build(t, arm64, amd64), filepath.Join(t.TempDir(), "out.tar")
	check(t, built.WriteFile(path, named(t, "acme/kubelet")))
	archive, err := os.ReadFile(path)
	check(t, err)
	dir, _ := unpack(t, bytes.NewReader(archive))
	top, err := layout.ImageIndexFromPath(dir)
	check(t, err)
	listed, err := top.IndexManifest()
	check(t, err)
	root := listed.Manifests[0]
	if root.Digest.String() != built.Digest() || root.Annotations["io.containerd.image.name"] != "docker.io/acme/kubelet:v1.34.3" {
		t.Fatalf("index.json lists %+v", listed.Manifests)
	}
	index, err := top.ImageIndex(root.Digest)
	check(t, err)
	listed, err = index.IndexManifest()
	check(t, err)
	for i, binary := range []string{amd64, arm64} {
		img, err := index.Image(listed.Manifests[i].Digest)
		check(t, err)
		wantKubelet(t, img, listed.Manifests[i].Platform.Architecture, binary)
	}
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]string{
		"kubelet":                      "docker.io/library/kubelet:v1.34.3",
		"localhost:5000/a/kubelet":     "localhost:5000/a/kubelet:v1.34.3",
		"a.example/kubelet:Mine_1":     "a.example/kubelet:Mine_1",
		"":                             "",
		"https://a.example/kubelet":    "",
		"a.example/Kubelet":            "",
		"a.example/kubelet/":           "",
		"a.example/../kubelet":         "",
		"a.example/kubelet:..":         "",
		"a.example/kubelet@sha256:00":  "",
		"me:hunter2@a.example/kubelet": "",
	} {
		name, err := ParseName(text, "1.34.3")
		if (err != nil) != (want == "") || err == nil && name.String() != want || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%q: got %s, %v", text, name, err)
		}
	}
}
