// Package bundle creates, verifies and installs bundles. A bundle is one file with everything that a node would download.
//
// The file is a plain tar archive: bundle.json, which lists the rest; SHA256SUMS; then the programs and
// the images' blobs. Every header and all padding follow from bundle.json, so every byte can be checked.
package bundle

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
)

const (
	kind = "bootlet.io/bundle"
	// formatVersion 2 has added kubectl and the container runtime. A bundle of format 1 is valid as it is.
	formatVersion = 2

	catalogName   = "bundle.json"
	sumsName      = "SHA256SUMS"
	bootletName   = "bootlet"
	kubeletName   = "kubelet"
	kubectlName   = "kubectl"
	runtimePrefix = "runtime/"
	cniPrefix     = "cni/"
	blobPrefix    = "blobs/sha256/"
)

const (
	// MaxSize is the size limit of a bundle.
	MaxSize int64 = 64 << 30
	// maxBlobSize is the largest size that fits in a USTAR header.
	maxBlobSize    int64 = 8<<30 - 1
	maxCatalogSize       = 4 << 20
	blockSize            = 512
)

// catalog is the content of bundle.json.
type catalog struct {
	Kind              string                  `json:"kind"`
	Format            int                     `json:"format"`
	KubernetesVersion string                  `json:"kubernetesVersion"`
	Arch              string                  `json:"arch"`
	ImageRepository   string                  `json:"imageRepository"`
	Runtime           *config.RuntimeVersions `json:"runtime,omitempty"`
	Images            []imageEntry            `json:"images"`
	Files             []member                `json:"files"`
}

type imageEntry struct {
	Name      string          `json:"name"`
	MediaType types.MediaType `json:"mediaType"`
	Digest    v1.Hash         `json:"digest"`
}

// member is a file in the archive.
type member struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// offset is where the content starts in the archive, after its header.
	offset int64
}

func memberOf(name string, content []byte) member {
	return member{Name: name, Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}
}

// isProgram reports whether the member is one of the known programs.
func (m member) isProgram() bool {
	plugin, isPlugin := strings.CutPrefix(m.Name, cniPrefix)
	program, isRuntime := strings.CutPrefix(m.Name, runtimePrefix)
	return slices.Contains([]string{bootletName, kubeletName, kubectlName}, m.Name) ||
		isPlugin && slices.Contains(download.CNIPluginNames(), plugin) || isRuntime && slices.Contains(download.RuntimeProgramNames(), program)
}

// writeTo adds the member to an archive. It fails if content does not match the member's size and checksum.
func (m member) writeTo(ctx context.Context, archive *tar.Writer, content io.Reader) error {
	header := tar.Header{Name: m.Name, Size: m.Size, Mode: 0o644, ModTime: time.Unix(0, 0), Format: tar.FormatUSTAR}
	if m.isProgram() {
		header.Mode = 0o755
	}
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	if _, err := io.Copy(archive, m.verifying(contextReader{ctx, content})); err != nil {
		return err
	}
	return archive.Flush()
}

// layOut returns the archive's members with their offsets, the content of SHA256SUMS, and the archive's size.
// text is c as JSON. The first two members are text and sums.
func layOut(c catalog, text []byte) (members []member, sums []byte, size int64) {
	own := memberOf(catalogName, text)
	for _, m := range slices.Concat([]member{own}, c.Files) {
		sums = fmt.Appendf(sums, "%s  %s\n", m.SHA256, m.Name)
	}
	members = slices.Concat([]member{own, memberOf(sumsName, sums)}, c.Files)
	for i, m := range members {
		members[i].offset = size + blockSize
		size += blockSize + (m.Size+blockSize-1)/blockSize*blockSize
	}
	return members, sums, size + 2*blockSize
}

// validate checks the catalog's architecture, file names and sizes, and that no required program is missing. It
// allows only known names, so no path in a bundle decides where a file goes.
func (c catalog) validate() error {
	if !slices.Contains(image.Architectures(), c.Arch) {
		return fmt.Errorf("its architecture %.40q is unknown", c.Arch)
	}
	seen, total := map[string]bool{}, int64(0)
	for _, m := range c.Files {
		limit := maxBlobSize
		if m.isProgram() {
			limit = store.MaxSize
		}
		switch {
		case !store.IsDigest(m.SHA256):
			return fmt.Errorf("%.100q has no SHA-256", m.Name)
		case !m.isProgram() && m.Name != blobPrefix+m.SHA256:
			return fmt.Errorf("the path %.100q is not allowed in a bundle", m.Name)
		case seen[m.Name]:
			return fmt.Errorf("it holds %s twice", m.Name)
		case m.Size < 0 || m.Size > limit:
			return fmt.Errorf("%s has %d bytes, and the limit is %d MiB", m.Name, m.Size, (limit+1)>>20)
		}
		seen[m.Name], total = true, total+m.Size+2*blockSize
	}
	if total > MaxSize-4*maxCatalogSize {
		return fmt.Errorf("it is larger than the limit of %d GiB", MaxSize>>30)
	}
	if r := c.Runtime; r != nil && (!config.IsFullVersion(r.Containerd) || !config.IsFullVersion(r.Runc)) {
		return errors.New("its container runtime has no version")
	}
	if !seen[kubeletName] {
		return errors.New("it has no kubelet")
	}
	for _, plugin := range download.CNIPluginNames() {
		if !seen[cniPrefix+plugin] {
			return fmt.Errorf("it lacks the CNI plugin %s", plugin)
		}
	}
	return nil
}

// DigestOf returns the SHA-256 of a file as bare hex, as Bundle.Digest has it.
func DigestOf(ctx context.Context, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	sha, _, err := hashOf(ctx, file)
	return sha, err
}

func hashOf(ctx context.Context, r io.Reader) (sha string, size int64, err error) {
	digest, size, err := v1.SHA256(contextReader{ctx, r})
	return digest.Hex, size, err
}

// contextReader fails once its context has ended, so that reading a large file can be interrupted.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

var errChecksum = errors.New("does not match its size and checksum")

// section returns a reader of the member's content within archive.
func (m member) section(archive io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(archive, m.offset, m.Size)
}

// verifying returns a reader of r that fails at the end unless it has read this member's size and checksum. A
// file can change after it was verified.
func (m member) verifying(r io.Reader) io.Reader {
	return &verifyingReader{r: r, sum: sha256.New(), want: m}
}

type verifyingReader struct {
	r    io.Reader
	sum  hash.Hash
	size int64
	want member
}

func (c *verifyingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.sum.Write(p[:n])
	c.size += int64(n)
	if errors.Is(err, io.EOF) && (c.size != c.want.Size || hex.EncodeToString(c.sum.Sum(nil)) != c.want.SHA256) {
		err = fmt.Errorf("%s %w", c.want.Name, errChecksum)
	}
	return n, err
}
