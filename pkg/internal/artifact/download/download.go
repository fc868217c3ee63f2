// Package download downloads files over HTTP, with checksums, retries and resuming. It knows where release sites keep the
// kubelet, kubectl, the CNI plugins, containerd and runc.
package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// Downloader downloads files and verifies their SHA-256. It resumes a download that an earlier process did not finish.
type Downloader struct {
	// Dir holds partial files.
	Dir string
	// Proxy holds proxy variables as NAME=value, for those that the environment lacks.
	Proxy []string
	// Progress, if set, is called as bytes arrive. The total is 0 while unknown.
	Progress func(done, total int64)
	// Transport, if set, makes the connections, and Proxy is not used. It must not decompress.
	Transport http.RoundTripper
	// MaxSize is the size limit of a file. Zero means store.MaxSize.
	MaxSize int64
	// CheckAllowed, if set, may refuse a file of the container runtime, or kubectl, by its checksum.
	CheckAllowed func(sha string) error

	// Zero means the default.
	stallTimeout, retryDelay time.Duration
}

// ShowProgress returns a Downloader.Progress that shows in step how much of what has arrived.
func ShowProgress(step *ui.Step, what string) func(done, total int64) {
	return func(done, total int64) {
		step.SetActivity(fmt.Sprintf("downloading %s: %d of %d MiB", what, done>>20, max(done, total)>>20))
	}
}

// KubeletSHA256 returns the checksum that the release site publishes for a kubelet.
func (d Downloader) KubeletSHA256(ctx context.Context, baseURL, version, arch string) (string, error) {
	source, err := kubeletURL(baseURL, version, arch)
	if err != nil {
		return "", err
	}
	return d.fetchChecksum(ctx, source)
}

// Kubelet downloads the released kubelet with the given checksum into a store, unless it is there.
func (d Downloader) Kubelet(ctx context.Context, baseURL, version, arch, sha string, into store.Store) error {
	if _, err := into.Path(sha); err == nil {
		return nil
	}
	source, err := kubeletURL(baseURL, version, arch)
	if err != nil {
		return err
	}
	return d.Fetch(ctx, source, sha, into)
}

// Fetch downloads source into a store. It fails unless the file has the given checksum.
func (d Downloader) Fetch(ctx context.Context, source *url.URL, sha string, into store.Store) error {
	return d.Read(ctx, source, sha, func(r io.Reader) error {
		_, err := into.Add(r, sha)
		return err
	})
}

// Read downloads source, verifies its checksum, passes its content to use, and then removes the file.
func (d Downloader) Read(ctx context.Context, source *url.URL, sha string, use func(io.Reader) error) error {
	return d.downloadThen(ctx, source, sha, func(file *os.File) error {
		if err := use(io.NewSectionReader(file, 0, d.maxSize())); err != nil {
			return err
		}
		return os.Remove(file.Name())
	})
}

// Save downloads source, verifies its checksum, and renames it to path, which must be on Dir's filesystem.
func (d Downloader) Save(ctx context.Context, source *url.URL, sha, path string) error {
	return d.downloadThen(ctx, source, sha, func(file *os.File) error {
		if err := file.Sync(); err != nil {
			return err
		}
		if err := os.Rename(file.Name(), path); err != nil {
			return err
		}
		return fsutil.SyncDir(filepath.Dir(path))
	})
}

func (d Downloader) maxSize() int64 { return cmp.Or(d.MaxSize, store.MaxSize) }

func kubeletURL(baseURL, version, arch string) (*url.URL, error) {
	return releaseFileURL(baseURL, versionTag(version), "bin", "linux", arch, "kubelet")
}

// fetchChecksum downloads the .sha256 file beside source, which holds a bare digest or a line of sha256sum.
func (d Downloader) fetchChecksum(ctx context.Context, source *url.URL) (string, error) {
	return d.fetchChecksumFrom(ctx, source, path.Base(source.Path)+".sha256")
}

// fetchChecksumFrom is fetchChecksum for a file of another name, which may also have lines for other files.
func (d Downloader) fetchChecksumFrom(ctx context.Context, source *url.URL, name string) (sha string, err error) {
	checksumURL := *source
	checksumURL.Path, checksumURL.RawPath = path.Join(path.Dir(source.Path), name), ""
	err = d.retry(ctx, &checksumURL, func() (progressed bool, err error) {
		response, err := d.get(ctx, &checksumURL, 0)
		if err != nil {
			return false, err
		}
		defer func() { _ = response.Body.Close() }()
		text, err := io.ReadAll(io.LimitReader(response.Body, 16<<10))
		if err != nil {
			return false, err
		}
		if sha = checksumOf(string(text), path.Base(source.Path)); sha == "" {
			return false, wait.Permanent(hint.Errorf("it holds no SHA-256").Fix("check the release URL, and that no proxy answers in its place"))
		}
		return true, nil
	})
	return sha, err
}

// checksumOf returns the digest that a checksum file has for the named file, or else its only digest, or "".
func checksumOf(text, name string) string {
	var digests []string
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) == 0 || !store.IsDigest(strings.ToLower(fields[0])) {
			continue
		}
		if len(fields) > 1 && path.Base(strings.TrimPrefix(fields[1], "*")) == name {
			return strings.ToLower(fields[0])
		}
		digests = append(digests, strings.ToLower(fields[0]))
	}
	if len(digests) == 1 {
		return digests[0]
	}
	return ""
}

func versionTag(version string) string { return "v" + strings.TrimPrefix(version, "v") }

// releaseFileURL appends path elements to a release site's URL. It refuses an element that is not a single path segment.
func releaseFileURL(baseURL string, elements ...string) (*url.URL, error) {
	base, err := url.Parse(baseURL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		// Neither the URL nor the parser's error is shown: they may hold a password.
		return nil, errors.New("the release URL is not of the form https://host/path")
	}
	for _, element := range elements {
		if element == "" || element == ".." || strings.ContainsAny(element, "/%") {
			return nil, fmt.Errorf("%q is no version or architecture", element)
		}
	}
	return base.JoinPath(elements...), nil
}

// redactURL formats a URL without the parts that can hold credentials.
func redactURL(source *url.URL) string {
	return (&url.URL{Scheme: source.Scheme, Host: source.Host, Path: source.Path}).String()
}
