package bundle

import (
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/artifact/allowlist"
	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Bundle describes a bundle file that has been verified. The file is not kept open, and each part is verified again when it is read.
type Bundle struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Digest is the SHA-256 of the file.
	Digest            string `json:"sha256"`
	KubernetesVersion string `json:"kubernetesVersion"`
	Arch              string `json:"arch"`
	ImageRepository   string `json:"imageRepository"`
	KubeletSHA256     string `json:"kubeletSHA256"`
	// BootletSHA256 is empty for a bundle that was made on another architecture.
	BootletSHA256 string `json:"bootletSHA256,omitempty"`
	// Runtime is nil for a bundle that holds no container runtime.
	Runtime *config.RuntimeVersions `json:"runtime,omitempty"`
	// Images are named in full, as container runtimes spell them.
	Images []string `json:"images"`

	members  map[string]member
	contents map[string]image.Contents
}

// newBundle builds the Bundle of an archive whose checksums are verified. It checks what checksums cannot show:
// that the kubelet has the right architecture, and that each image is complete.
func newBundle(archive io.ReaderAt, c catalog, members []member) (*Bundle, error) {
	b := &Bundle{
		KubernetesVersion: strings.TrimPrefix(c.KubernetesVersion, "v"), Arch: c.Arch, ImageRepository: c.ImageRepository,
		Runtime: c.Runtime, members: map[string]member{}, contents: map[string]image.Contents{},
	}
	for _, m := range members {
		b.members[m.Name] = m
	}
	b.KubeletSHA256, b.BootletSHA256 = b.members[kubeletName].SHA256, b.members[bootletName].SHA256
	if arch, _ := allowlist.Arch(b.members[kubeletName].section(archive)); arch != c.Arch {
		return nil, fmt.Errorf("its kubelet is not a program for %s", c.Arch)
	}
	for _, entry := range c.Images {
		if ref, err := image.ParseReference(entry.Name); err != nil || ref.String() != entry.Name || slices.Contains(b.Images, entry.Name) {
			return nil, fmt.Errorf("%.200q is not an image's full name, or is there twice", entry.Name)
		}
		contents, err := b.resolveImage(archive, entry)
		if err != nil {
			return nil, fmt.Errorf("image %s: %w", entry.Name, err)
		}
		b.Images = append(b.Images, entry.Name)
		b.contents[entry.Name] = contents
	}
	return b, nil
}

// resolveImage reads an image's manifest and config from the archive, and checks that all its layers are there.
func (b *Bundle) resolveImage(archive io.ReaderAt, entry imageEntry) (image.Contents, error) {
	if _, digest, pinned := strings.Cut(entry.Name, "@"); pinned && digest != entry.Digest.String() {
		return image.Contents{}, fmt.Errorf("it has the digest %s", entry.Digest)
	}
	root := v1.Descriptor{MediaType: entry.MediaType, Digest: entry.Digest, Size: b.members[blobPrefix+entry.Digest.Hex].Size}
	contents, err := image.ResolveContents(root, b.Arch, func(d v1.Descriptor) ([]byte, error) {
		m, err := b.blobMember(d)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(m.verifying(m.section(archive)))
	})
	for _, layer := range contents.Layers {
		if err == nil {
			_, err = b.blobMember(layer)
		}
	}
	return contents, err
}

// blobMember returns the member of the archive that holds a blob.
func (b *Bundle) blobMember(d v1.Descriptor) (member, error) {
	m, ok := b.members[blobPrefix+d.Digest.Hex]
	if !ok || m.Size != d.Size {
		return m, fmt.Errorf("the blob %s is missing", d.Digest)
	}
	return m, nil
}

// HasImage reports whether the bundle holds an image. The name may be short or full.
func (b *Bundle) HasImage(name string) bool {
	ref, err := image.ParseReference(name)
	return err == nil && slices.Contains(b.Images, ref.String())
}

// ForWorker returns a copy of the bundle's description without the images that only control-plane nodes run.
func (b *Bundle) ForWorker() *Bundle {
	worker := *b
	worker.Images = slices.DeleteFunc(slices.Clone(b.Images), func(name string) bool {
		// An image of the same name from another repository belongs to a workload, and stays.
		own, err := image.ParseReference(b.ImageRepository + "/" + path.Base(name))
		return IsControlPlaneImage(name) && err == nil && own.String() == name
	})
	return &worker
}

// IsControlPlaneImage reports whether one of a cluster's images is etcd or a control-plane component, which no worker runs.
func IsControlPlaneImage(name string) bool {
	component, _, _ := strings.Cut(path.Base(name), ":")
	return component == "etcd" || slices.Contains(names.ControlPlane(), component)
}

// CheckVersion returns an error if the bundle is for another Kubernetes version.
func (b *Bundle) CheckVersion(version string) error {
	version = strings.TrimPrefix(version, "v")
	if version != b.KubernetesVersion {
		return hint.Errorf("bundle %s is for Kubernetes %s, not %s", b.Path, b.KubernetesVersion, version).
			Fix("make one with 'bootlet bundle create --kubernetes-version %s'", version)
	}
	return nil
}

// CheckArch returns an error if the bundle is not for this host's architecture.
func (b *Bundle) CheckArch() error {
	if b.Arch != runtime.GOARCH {
		return hint.Errorf("bundle %s is for %s, and this host is %s", b.Path, b.Arch, runtime.GOARCH).
			Fix("make one with 'bootlet bundle create --arch %s'", runtime.GOARCH)
	}
	return nil
}

// MissingImageError returns the error for an image that neither the bundle nor the runtime has.
func (b *Bundle) MissingImageError(name, repository string) error {
	return hint.Errorf("bundle %s does not hold %s: it was made for the image repository %s, and the cluster's is %s",
		b.Path, name, b.ImageRepository, repository).
		Fix("make one with the cluster's --config or --image-repository, or add --image %s", name)
}

// WriteText prints a summary of the bundle's contents.
func (b *Bundle) WriteText(out io.Writer) error {
	self := "not included, since the bundle was made on another architecture"
	if b.BootletSHA256 != "" {
		self = b.BootletSHA256 + " (tar -xf FILE bootlet)"
	}
	containerRuntime := "not included"
	if b.Runtime != nil {
		containerRuntime = b.Runtime.String()
	}
	_, err := fmt.Fprintf(out,
		"Bundle      %s (%d MiB)\nSHA-256     %s\nKubernetes  %s for linux/%s\nkubelet     %s\nbootlet     %s\nRuntime     %s\nImages      %s\n",
		b.Path, b.Size>>20, b.Digest, b.KubernetesVersion, b.Arch, b.KubeletSHA256, self, containerRuntime,
		strings.Join(b.Images, "\n            "))
	return err
}
