package peer

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
)

const bundlesPath = "/v1/bundles/"

// bundle leaves the checking to the client, which has to do it anyway.
func (s *shelf) bundle(w http.ResponseWriter, r *http.Request) {
	digest := r.PathValue("digest")
	if !store.IsDigest(digest) {
		http.Error(w, "a bundle is named by its SHA-256, in 64 lower-case hex digits", http.StatusBadRequest)
		return
	}
	file, err := os.Open(filepath.Join(s.bundles, digest))
	if err != nil {
		s.fail(w, err)
		return
	}
	defer func() { _ = file.Close() }()
	s.send(w, r, file)
}

// Bundle returns the path of a whole copy of the bundle with that digest: this node's, or else one
// from a control-plane node that offers it. bundle.Withdraw removes it. The downloader's Dir is not used.
func (c Client) Bundle(ctx context.Context, d download.Downloader, digest string) (path string, err error) {
	if !store.IsDigest(digest) {
		return "", fmt.Errorf("%.80q is not a bundle's SHA-256: it takes 64 lower-case hex digits", digest)
	}
	d.Dir, d.MaxSize = c.node.Path(bundle.Dir), bundle.MaxSize
	path = filepath.Join(d.Dir, digest)
	if found, err := bundle.DigestOf(ctx, path); err == nil && found == digest {
		return path, nil
	}
	err = retryWhileBusy(func() error {
		return c.first(ctx, http.MethodHead, bundlesPath+digest, func(transport http.RoundTripper, source *url.URL, _ []byte) error {
			d.Transport = transport
			return d.Save(ctx, source, digest, path)
		})
	})
	if err != nil {
		return "", fmt.Errorf("fetch bundle %.12s from the control-plane nodes: %w", digest, err)
	}
	return path, nil
}
