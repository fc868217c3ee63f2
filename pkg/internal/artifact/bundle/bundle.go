package bundle

import (
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/artifact/allowlist"
	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Bundle is a file that has been verified. It is not kept open, and each part is checked again as it is used.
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
	// Images are named in full, as container runtimes spell them.
	Images []string `json:"images"`

	members  map[string]member
	contents map[string]image.Contents
}

// describe checks what checksums cannot show: that the parts make up what the catalog promises.
func describe(archive io.ReaderAt, c catalog, members []member) (*Bundle, error) {
	b := &Bundle{
		KubernetesVersion: strings.TrimPrefix(c.KubernetesVersion, "v"), Arch: c.Arch, ImageRepository: c.ImageRepository,
		members: map[string]member{}, contents: map[string]image.Contents{},
	}
	for _, m := range members {
		b.members[m.Name] = m
	}
	b.KubeletSHA256, b.BootletSHA256 = b.members[kubeletName].SHA256, b.members[selfName].SHA256
	if arch, _ := allowlist.Arch(b.members[kubeletName].in(archive)); arch != c.Arch {
		return nil, fmt.Errorf("its kubelet is not a program for %s", c.Arch)
	}
	for _, entry := range c.Images {
		if ref, err := image.ParseReference(entry.Name); err != nil || ref.String() != entry.Name || slices.Contains(b.Images, entry.Name) {
			return nil, fmt.Errorf("%.200q is not an image's full name, or is there twice", entry.Name)
		}
		contents, err := b.walk(archive, entry)
		if err != nil {
			return nil, fmt.Errorf("image %s: %w", entry.Name, err)
		}
		b.Images, b.contents[entry.Name] = append(b.Images, entry.Name), contents
	}
	return b, nil
}

func (b *Bundle) walk(archive io.ReaderAt, entry imageEntry) (image.Contents, error) {
	if _, digest, pinned := strings.Cut(entry.Name, "@"); pinned && digest != entry.Digest.String() {
		return image.Contents{}, fmt.Errorf("it has the digest %s", entry.Digest)
	}
	root := v1.Descriptor{MediaType: entry.MediaType, Digest: entry.Digest, Size: b.members[blobPrefix+entry.Digest.Hex].Size}
	contents, err := image.Walk(root, b.Arch, func(d v1.Descriptor) ([]byte, error) {
		m, err := b.blob(d)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(m.checked(m.in(archive)))
	})
	for _, layer := range contents.Layers {
		if err == nil {
			_, err = b.blob(layer)
		}
	}
	return contents, err
}

func (b *Bundle) blob(d v1.Descriptor) (member, error) {
	m, ok := b.members[blobPrefix+d.Digest.Hex]
	if !ok || m.Size != d.Size {
		return m, fmt.Errorf("the blob %s is missing", d.Digest)
	}
	return m, nil
}

// Has reports whether the bundle holds an image, however its name is spelt.
func (b *Bundle) Has(name string) bool {
	ref, err := image.ParseReference(name)
	return err == nil && slices.Contains(b.Images, ref.String())
}

// ForWorker leaves out the images that only control-plane nodes run.
func (b *Bundle) ForWorker() *Bundle {
	worker := *b
	worker.Images = slices.DeleteFunc(slices.Clone(b.Images), func(name string) bool {
		// An extra image of such a name is a workload's.
		own, err := image.ParseReference(b.ImageRepository + "/" + path.Base(name))
		return ControlPlaneImage(name) && err == nil && own.String() == name
	})
	return &worker
}

// ControlPlaneImage tells which of a cluster's images no worker runs.
func ControlPlaneImage(name string) bool {
	component, _, _ := strings.Cut(path.Base(name), ":")
	return component == "etcd" || slices.Contains(names.ControlPlane(), component)
}

// CheckVersion refuses a bundle of another Kubernetes version.
func (b *Bundle) CheckVersion(version string) error {
	version = strings.TrimPrefix(version, "v")
	if version != b.KubernetesVersion {
		return hint.Errorf("bundle %s is for Kubernetes %s, not %s", b.Path, b.KubernetesVersion, version).
			Fix("make one with 'bootlet bundle create --kubernetes-version %s'", version)
	}
	return nil
}

// CheckArch refuses a bundle that this host cannot run.
func (b *Bundle) CheckArch() error {
	if b.Arch != runtime.GOARCH {
		return hint.Errorf("bundle %s is for %s, and this host is %s", b.Path, b.Arch, runtime.GOARCH).
			Fix("make one with 'bootlet bundle create --arch %s'", runtime.GOARCH)
	}
	return nil
}

// Lacks is the error for an image that neither the bundle nor the runtime has.
func (b *Bundle) Lacks(name, repository string) error {
	return hint.Errorf("bundle %s does not hold %s: it was made for the image repository %s, and the cluster's is %s",
		b.Path, name, b.ImageRepository, repository).
		Fix("make one with the cluster's --config or --image-repository, or add --image %s", name)
}

// WriteText says what the bundle holds.
func (b *Bundle) WriteText(out io.Writer) error {
	self := "not included, since the bundle was made on another architecture"
	if b.BootletSHA256 != "" {
		self = b.BootletSHA256 + " (tar -xf FILE bootlet)"
	}
	_, err := fmt.Fprintf(out, "Bundle      %s (%d MiB)\nSHA-256     %s\nKubernetes  %s for linux/%s\nkubelet     %s\nbootlet     %s\nImages      %s\n",
		b.Path, b.Size>>20, b.Digest, b.KubernetesVersion, b.Arch, b.KubeletSHA256, self, strings.Join(b.Images, "\n            "))
	return err
}
