package image

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// dockerImage is an item of manifest.json, which Docker's classic image store reads in place of index.json.
type dockerImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

// CheckDestination returns an error if writing an archive to path would overwrite one of the inputs, or any file
// other than an earlier archive.
func CheckDestination(path string, inputs []string) error {
	if info, err := os.Lstat(path); err == nil {
		for _, input := range inputs {
			if other, err := os.Stat(input); err == nil && os.SameFile(info, other) {
				return hint.Errorf("%s is the kubelet itself, and would be overwritten", path).Fix("give the archive another name")
			}
		}
	}
	return fsutil.CheckReplaceable(path, "an archive from 'bootlet image build'", isOwnArchive)
}

// isOwnArchive reports whether WriteFile wrote this archive. It checks the order of the entries, and that the
// first blob holds a kubelet.
func isOwnArchive(file io.Reader) bool {
	archive := tar.NewReader(file)
	if !continuesWith(archive, "oci-layout", "index.json", "manifest.json", "blobs/", "blobs/sha256/") {
		return false
	}
	_, err := archive.Next()
	return err == nil && continuesWith(tar.NewReader(archive), "usr/", "usr/local/", "usr/local/bin/", "usr/local/bin/kubelet")
}

// continuesWith reports whether the archive's next entries have these names.
func continuesWith(archive *tar.Reader, names ...string) bool {
	for _, name := range names {
		if header, err := archive.Next(); err != nil || header.Name != name {
			return false
		}
	}
	return true
}

// WriteFile replaces path with an OCI archive that is also a Docker archive.
func (i Image) WriteFile(path string, as Name) error {
	entries, err := i.indexFiles(as)
	if err != nil {
		return err
	}
	entries = append(entries, tarDirectory("blobs/"), tarDirectory("blobs/sha256/"))
	for _, v := range i.archImages {
		for _, b := range []blob{v.layer, v.config, v.manifest} {
			entries = append(entries, b.tarEntry(b.path()))
		}
	}
	if i.root.MediaType.IsIndex() {
		entries = append(entries, i.root.tarEntry(i.root.path()))
	}
	open, err := tarOf(entries)
	if err != nil {
		return err
	}
	if err := fsutil.WriteFileFrom(path, open(), 0o644); err != nil {
		return hint.Wrap(err).Fix("check that %s can be written, and that its disk has room", path)
	}
	return nil
}

// indexFiles returns the archive's files through which importers find the image and its name.
func (i Image) indexFiles(as Name) ([]tarEntry, error) {
	root := i.root.Descriptor
	root.Annotations = map[string]string{
		"io.containerd.image.name":          as.String(),
		"org.opencontainers.image.ref.name": as.tag.TagStr(),
	}
	var docker []dockerImage
	for _, v := range i.archImages {
		docker = append(docker, dockerImage{Config: v.config.path(), Layers: []string{v.layer.path()}})
	}
	// Docker's classic image store holds only one architecture under a name.
	docker[0].RepoTags = []string{as.String()}

	var entries []tarEntry
	for _, file := range []struct {
		name    string
		content any
	}{
		{"oci-layout", map[string]string{"imageLayoutVersion": "1.0.0"}},
		{"index.json", v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{root}}},
		{"manifest.json", docker},
	} {
		content, err := jsonBlob("", file.content)
		if err != nil {
			return nil, err
		}
		entries = append(entries, content.tarEntry(file.name))
	}
	return entries, nil
}

func (b blob) path() string { return "blobs/sha256/" + b.Digest.Hex }

func (b blob) tarEntry(name string) tarEntry {
	return tarEntry{tar.Header{Name: name, Mode: 0o644, Size: b.Size}, b.open}
}

const tarBlock = 512

func epoch() time.Time { return time.Unix(0, 0).UTC() }

// tarEntry is a file or directory of a tar archive.
type tarEntry struct {
	header tar.Header
	open   func() io.Reader
}

func tarDirectory(name string) tarEntry {
	return tarEntry{tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}, func() io.Reader { return zeros(0) }}
}

// tarOf returns a function that opens a tar archive of the entries. All are owned by root and dated at the epoch. The
// archive streams from the entries, so a layer is never held in memory or written to disk.
func tarOf(entries []tarEntry) (open func() io.Reader, err error) {
	headers := make([]bytes.Buffer, len(entries))
	for i, e := range entries {
		e.header.Format, e.header.ModTime = tar.FormatUSTAR, epoch()
		if err := tar.NewWriter(&headers[i]).WriteHeader(&e.header); err != nil {
			return nil, err
		}
	}
	return func() io.Reader {
		var parts []io.Reader
		for i, e := range entries {
			padding := (tarBlock - e.header.Size%tarBlock) % tarBlock
			parts = append(parts, bytes.NewReader(headers[i].Bytes()), e.open(), zeros(padding))
		}
		return io.MultiReader(append(parts, zeros(2*tarBlock))...)
	}, nil
}

func zeros(n int64) io.Reader { return bytes.NewReader(make([]byte, n)) }
