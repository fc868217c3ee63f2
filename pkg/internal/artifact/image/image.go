// Package image builds kubelet images whose bytes depend only on the binaries and the version.
package image

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// blob is content with its address. Each call of open reads it from the start.
type blob struct {
	v1.Descriptor
	open func() io.Reader
}

func newBlob(kind types.MediaType, open func() io.Reader) (blob, error) {
	digest, size, err := v1.SHA256(open())
	return blob{v1.Descriptor{MediaType: kind, Digest: digest, Size: size}, open}, err
}

func jsonBlob(kind types.MediaType, value any) (blob, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return blob{}, err
	}
	return newBlob(kind, func() io.Reader { return bytes.NewReader(data) })
}

// variant is the image of one architecture.
type variant struct{ layer, config, manifest blob }

// Image is one manifest, or an index of several.
type Image struct {
	variants []variant
	root     blob
}

// Digest is the same in a file and in any registry.
func (i Image) Digest() string { return i.root.Digest.String() }

// Build makes the image of a version without its "v". The kubelets must stay open while it is in use.
func Build(version string, kubelets Kubelets) (Image, error) {
	var image Image
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, arch := range slices.Sorted(maps.Keys(kubelets)) {
		built, err := buildVariant(version, arch, kubelets[arch])
		if err != nil {
			return Image{}, err
		}
		image.variants = append(image.variants, built)
		index.Manifests = append(index.Manifests, built.manifest.Descriptor)
	}
	if len(image.variants) == 1 {
		image.root = image.variants[0].manifest
		return image, nil
	}
	var err error
	image.root, err = jsonBlob(types.OCIImageIndex, index)
	return image, err
}

func buildVariant(version, arch string, kubelet Kubelet) (v variant, err error) {
	// The runner takes an image that has /pause for one without a kubelet, so the layer holds nothing else.
	layer, err := tarOf([]entry{
		directory("usr/"), directory("usr/local/"), directory("usr/local/bin/"),
		{tar.Header{Name: "usr/local/bin/kubelet", Mode: 0o755, Size: kubelet.size}, kubelet.open},
	})
	if err != nil {
		return v, err
	}
	// A compressor's output changes between Go releases, and the digest would change with it.
	if v.layer, err = newBlob(types.OCIUncompressedLayer, layer); err != nil {
		return v, err
	}
	v.config, err = jsonBlob(types.OCIConfigJSON, v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: epoch()},
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{v.layer.Digest}},
		Config: v1.Config{Labels: map[string]string{
			"org.opencontainers.image.title":   "kubelet",
			"org.opencontainers.image.version": "v" + version,
		}},
	})
	if err != nil {
		return v, err
	}
	v.manifest, err = jsonBlob(types.OCIManifestSchema1, v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: v.config.Descriptor, Layers: []v1.Descriptor{v.layer.Descriptor},
	})
	v.manifest.Platform = &v1.Platform{OS: "linux", Architecture: arch}
	return v, err
}
