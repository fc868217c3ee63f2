package bundle

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

const (
	amd64Program = "\x7fELF\x02\x01............\x3e\x00"
	arm64Program = "\x7fELF\x02\x01............\xb7\x00"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func (d *draft) put(name, content string) {
	d.add(memberOf(name, []byte(content)), fromReader(strings.NewReader(content)))
}

func (d *draft) putBlob(mediaType types.MediaType, content string) v1.Descriptor {
	digest, size, _ := v1.SHA256(strings.NewReader(content))
	d.put(blobPrefix+digest.Hex, content)
	return v1.Descriptor{MediaType: mediaType, Digest: digest, Size: size}
}

func (d *draft) putImage(name, arch string) {
	layer := d.putBlob(types.OCIUncompressedLayer, "a layer")
	config := d.putBlob(types.OCIConfigJSON, `{"os":"linux","architecture":"`+arch+`","rootfs":{"diff_ids":["`+layer.Digest.String()+`"]}}`)
	text, _ := json.Marshal(v1.Manifest{SchemaVersion: 2, Config: config, Layers: []v1.Descriptor{layer}})
	manifest := d.putBlob(types.OCIManifestSchema1, string(text))
	d.Images = append(d.Images, imageEntry{name, manifest.MediaType, manifest.Digest})
}

// small is a bundle of format 1, whose files are the kubelet, the plugins, a layer, a config and a manifest.
func small(t testing.TB, edits ...func(*draft)) []byte {
	t.Helper()
	d := &draft{sources: map[string]contentSource{}, catalog: catalog{
		Kind: kind, Format: 1, KubernetesVersion: "1.34.3", Arch: "amd64", ImageRepository: "registry.k8s.io",
	}}
	d.put(kubeletName, amd64Program)
	for _, plugin := range download.CNIPluginNames() {
		d.put(cniPrefix+plugin, plugin)
	}
	d.putImage("registry.k8s.io/pause:3.10.1", "amd64")
	for _, edit := range edits {
		edit(d)
	}
	var out bytes.Buffer
	testutil.NoError(t, d.write(t.Context(), &out))
	return out.Bytes()
}

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func opened(t *testing.T, data []byte) (*Bundle, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bundle.tar")
	testutil.NoError(t, os.WriteFile(path, data, 0o600))
	return Open(t.Context(), path)
}

// tarHeader returns the first block of an archive that starts with a file of that name and size.
func tarHeader(t *testing.T, name string, size int) []byte {
	t.Helper()
	var encoded bytes.Buffer
	testutil.NoError(t, tar.NewWriter(&encoded).WriteHeader(&tar.Header{Name: name, Size: int64(size), Format: tar.FormatUSTAR}))
	return encoded.Bytes()
}
