package bundle

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// A change of these bytes would make every bundle that users have unreadable.
func TestTheFormatStaysTheSame(t *testing.T) {
	data := small(t)
	b, err := opened(t, data)
	testutil.NoError(t, err)
	if b.Digest != "81d1457ecbed52e418a2529ba8c5137a5767ad0fad9813e93d0e51013195082f" || b.Digest != fmt.Sprintf("%x", sha256.Sum256(data)) {
		t.Errorf("digest %s", b.Digest)
	}
	archive := tar.NewReader(bytes.NewReader(data))
	for _, want := range []string{catalogName, sumsName, kubeletName} {
		if header, err := archive.Next(); err != nil || header.Name != want {
			t.Fatalf("got %v, %v in place of %s", header, err, want)
		}
	}
	if content, _ := io.ReadAll(archive); string(content) != amd64Program {
		t.Errorf("tar gives the kubelet as %q", content)
	}
}

func TestAnyChangeOrCutIsRefused(t *testing.T) {
	whole, random := small(t), rand.New(rand.NewPCG(1, 2))
	for at := 0; at < len(whole); at += 1 + random.IntN(60) {
		changed := slices.Clone(whole)
		changed[at] ^= 1 << random.IntN(8)
		if _, err := verifyArchive(t.Context(), sectionOf(changed)); err == nil {
			t.Errorf("a change of byte %d passes", at)
		}
		_, err := verifyArchive(t.Context(), sectionOf(whole[:at]))
		if at > len(catalogName) {
			wantError(t, err, "is truncated")
		}
	}
}

func TestEachRefusalHasItsReason(t *testing.T) {
	whole := small(t)
	replaced := func(old, new string) []byte { return bytes.Replace(whole, []byte(old), []byte(new), 1) }
	with := func(edit func(*draft)) []byte { return small(t, edit) }
	huge := tarHeader(t, catalogName, maxCatalogSize+1)
	for want, data := range map[string][]byte{
		"is empty":                          nil,
		"is not a bootlet bundle":           []byte("\x1f\x8b\x08 compressed"),
		"altered: it has":                   append(slices.Clone(whole), 0),
		"kubelet does not match":            replaced(amd64Program, arm64Program),
		"SHA256SUMS disagree":               replaced(`"1.34.3"`, `"1.34.4"`),
		"larger than the limit of 4 MiB":    huge,
		"too new: it has format 3":          replaced(`"format": 1`, `"format": 3`),
		"version 1.99.0 is not supported":   with(func(d *draft) { d.KubernetesVersion = "1.99.0" }),
		`architecture "vax"`:                with(func(d *draft) { d.Arch = "vax" }),
		"not a program for arm64":           with(func(d *draft) { d.Arch = "arm64" }),
		`"../etc/passwd" is not allowed`:    with(func(d *draft) { d.put("../etc/passwd", "") }),
		`"cni/../../sh" is not allowed`:     with(func(d *draft) { d.put("cni/../../sh", "") }),
		`"/kubelet" is not allowed`:         with(func(d *draft) { d.put("/kubelet", "") }),
		"it has no kubelet":                 with(func(d *draft) { d.Files = d.Files[1:] }),
		"lacks the CNI plugin bridge":       with(func(d *draft) { d.Files = slices.Delete(d.Files, 1, 2) }),
		"is missing":                        with(func(d *draft) { d.Files = slices.Delete(d.Files, 5, 6) }),
		"built for linux/arm64":             with(func(d *draft) { d.putImage("example.com/app:1", "arm64") }),
		`"app" is not an image's full name`: with(func(d *draft) { d.putImage("app", "amd64") }),
		"it has the digest":                 with(func(d *draft) { d.putImage("example.com/app@sha256:"+strings.Repeat("0", 64), "amd64") }),
	} {
		_, err := opened(t, data)
		wantError(t, err, want, "bundle.tar", "\n")
	}
	_, err := Open(t.Context(), t.TempDir())
	wantError(t, err, "not a regular file")
	_, err = Open(t.Context(), filepath.Join(t.TempDir(), "none"))
	wantError(t, err, "no such file")
}

func TestSizesAreLimited(t *testing.T) {
	blobs := func(count int, size int64) (files []member) {
		for i := range count {
			sha := fmt.Sprintf("%064x", i)
			files = append(files, member{Name: blobPrefix + sha, Size: size, SHA256: sha})
		}
		return files
	}
	for want, files := range map[string][]member{
		"the limit is 512 MiB":  {{Name: kubeletName, Size: 1 << 30, SHA256: strings.Repeat("0", 64)}},
		"the limit is 8192 MiB": blobs(1, 8<<30),
		"has -1 bytes":          blobs(1, -1),
		"the limit of 64 GiB":   blobs(9, maxBlobSize),
		"twice":                 append(blobs(1, 1), blobs(1, 1)...),
	} {
		wantError(t, catalog{Arch: "amd64", Files: files}.validate(), want)
	}
}

// What is accepted must read the same to tar, and hold nothing but plain files within its directory.
func FuzzOpen(f *testing.F) {
	f.Add(small(f))
	f.Add(small(f, func(d *draft) { d.put("../x", "") }))
	f.Add(small(f)[:3*blockSize])
	f.Fuzz(func(t *testing.T, data []byte) {
		b, err := verifyArchive(t.Context(), sectionOf(data))
		if err != nil {
			return
		}
		archive := tar.NewReader(bytes.NewReader(data))
		for range b.members {
			header, err := archive.Next()
			testutil.NoError(t, err)
			sha, _, err := hashOf(t.Context(), archive)
			if err != nil || !filepath.IsLocal(header.Name) || header.Typeflag != tar.TypeReg || sha != b.members[header.Name].SHA256 {
				t.Fatalf("%+v passes: %v", header, err)
			}
		}
	})
}

// FuzzImage puts an image's documents past the checksums, which no change to a whole archive gets by.
func FuzzImage(f *testing.F) {
	f.Add("example.com/a:1", string(types.OCIManifestSchema1),
		`{"schemaVersion":2,"config":CONFIG,"layers":[LAYER]}`, `{"os":"linux","architecture":"amd64"}`)
	f.Add("a@sha256:0", string(types.OCIImageIndex), `{"schemaVersion":2,"manifests":[CONFIG]}`, `{"schemaVersion":2}`)
	f.Fuzz(func(t *testing.T, name, mediaType, manifest, config string) {
		data := small(t, func(d *draft) {
			layerJSON, _ := json.Marshal(d.putBlob(types.OCIUncompressedLayer, "another layer"))
			configJSON, _ := json.Marshal(d.putBlob(types.OCIConfigJSON, config))
			descriptors := strings.NewReplacer("LAYER", string(layerJSON), "CONFIG", string(configJSON))
			top := d.putBlob(types.MediaType(mediaType), descriptors.Replace(manifest))
			d.Images = append(d.Images, imageEntry{name, top.MediaType, top.Digest})
		})
		b, err := verifyArchive(t.Context(), sectionOf(data))
		if err != nil {
			return
		}
		var shown strings.Builder
		if err := b.WriteText(&shown); err != nil || strings.ContainsAny(shown.String(), "\x1b\r") {
			t.Fatalf("it prints %q: %v", shown.String(), err)
		}
	})
}
