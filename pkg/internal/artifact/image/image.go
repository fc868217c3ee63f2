// Package image builds kubelet images, whose bytes depend only on the binaries and the version, and writes them to a
// registry or an archive. It also reads any image from a registry, for bundles.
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

// blob is a layer, config, manifest or index, with its descriptor. Each call of open reads it from the start.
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

// archImage is the image of one architecture.
type archImage struct{ layer, config, manifest blob }

// Image is a built kubelet image. Its root is a manifest, or for several architectures an index of manifests.
type Image struct {
	archImages []archImage
	root       blob
}

// Digest returns the image's digest, which is the same in an archive and in any registry.
func (i Image) Digest() string { return i.root.Digest.String() }

// Build makes the image of these kubelets. version has no leading "v". The kubelets must stay open while the image is in use.
func Build(version string, kubelets Kubelets) (Image, error) {
	var image Image
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, arch := range slices.Sorted(maps.Keys(kubelets)) {
		built, err := buildArchImage(version, arch, kubelets[arch])
		if err != nil {
			return Image{}, err
		}
		image.archImages = append(image.archImages, built)
		index.Manifests = append(index.Manifests, built.manifest.Descriptor)
	}
	if len(image.archImages) == 1 {
		image.root = image.archImages[0].manifest
		return image, nil
	}
	var err error
	image.root, err = jsonBlob(types.OCIImageIndex, index)
	return image, err
}

func buildArchImage(version, arch string, kubelet Kubelet) (v archImage, err error) {
	// The layer holds only the kubelet. In particular, the runner assumes that an image with /pause has no kubelet.
	layer, err := tarOf([]tarEntry{
		tarDirectory("usr/"), tarDirectory("usr/local/"), tarDirectory("usr/local/bin/"),
		{tar.Header{Name: "usr/local/bin/kubelet", Mode: 0o755, Size: kubelet.size}, kubelet.Content},
	})
	if err != nil {
		return v, err
	}
	// The layer is not compressed: a compressor's output changes between Go releases, and the digest would change with it.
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
