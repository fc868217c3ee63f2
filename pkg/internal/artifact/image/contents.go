package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// maxDocumentSize is the size limit of an index, a manifest or a config.
const maxDocumentSize = 4 << 20

// Contents are the blobs of an image that one architecture needs.
type Contents struct {
	// Root is what the image's name points at: Manifest, or an index. Its digest is the registry's.
	Root, Manifest, Config v1.Descriptor
	Layers                 []v1.Descriptor
	// DiffIDs are the digests of the layers once they are decompressed.
	DiffIDs []v1.Hash
}

// Blobs returns all of the image's blobs, each before any blob that refers to it.
func (c Contents) Blobs() []v1.Descriptor {
	blobs := slices.Concat(c.Layers, []v1.Descriptor{c.Config, c.Manifest})
	if c.Root.MediaType.IsIndex() {
		blobs = append(blobs, c.Root)
	}
	return blobs
}

// ResolveContents reads an image's index, manifest and config, and returns its contents for linux/arch. read
// must return a document's verified bytes.
func ResolveContents(root v1.Descriptor, arch string, read func(v1.Descriptor) ([]byte, error)) (c Contents, err error) {
	decode := func(d v1.Descriptor, into any) error {
		if d.Size > maxDocumentSize {
			return fmt.Errorf("%s is larger than %d MiB", d.Digest, maxDocumentSize>>20)
		}
		data, err := read(d)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(data, into); err != nil {
			return fmt.Errorf("%s cannot be read: %w", d.Digest, err)
		}
		return nil
	}
	c.Root, c.Manifest = root, root
	if root.MediaType.IsIndex() {
		var index v1.IndexManifest
		if err := decode(root, &index); err != nil {
			return c, err
		}
		i := slices.IndexFunc(index.Manifests, func(d v1.Descriptor) bool { return d.Platform != nil && isBaselinePlatform(*d.Platform, arch) })
		if i < 0 {
			return c, fmt.Errorf("it is not built for linux/%s", arch)
		}
		c.Manifest = index.Manifests[i]
	}
	if !c.Manifest.MediaType.IsImage() {
		return c, fmt.Errorf("it is of type %.80q, and not an OCI or Docker v2 image", c.Manifest.MediaType)
	}
	var manifest v1.Manifest
	if err := decode(c.Manifest, &manifest); err != nil {
		return c, err
	}
	var config struct {
		OS, Architecture string
		RootFS           v1.RootFS
	}
	if err := decode(manifest.Config, &config); err != nil {
		return c, err
	}
	c.Config, c.Layers, c.DiffIDs = manifest.Config, manifest.Layers, config.RootFS.DiffIDs
	switch {
	case config.OS != "linux" || config.Architecture != arch:
		return c, fmt.Errorf("it is built for %.20s/%.20s, not linux/%s", config.OS, config.Architecture, arch)
	case len(c.Layers) != len(c.DiffIDs):
		return c, errors.New("its manifest and its config list different layers")
	}
	return c, nil
}

// isBaselinePlatform reports whether platform is linux/arch in the variant that every such machine runs. containerd chooses the same.
func isBaselinePlatform(platform v1.Platform, arch string) bool {
	baseline := map[string]string{"amd64": "v1", "arm64": "v8"}[arch]
	return platform.OS == "linux" && platform.Architecture == arch && (platform.Variant == "" || platform.Variant == baseline)
}
