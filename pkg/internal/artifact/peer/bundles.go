package peer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"runtime"

	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
)

const bundlesPath = "/v1/bundles/"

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
	err = retryWhileBusy(ctx, func() error {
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

// KubeletOrRelease is Kubelet, with the release site for what no control-plane node hands over.
// It waits for a busy node only if the release site fails too.
func (c Client) KubeletOrRelease(ctx context.Context, d download.Downloader, releaseURL, version, sha string, into store.Store) error {
	var fromNodes error
	if len(c.Addresses) > 0 && store.IsDigest(sha) {
		if fromNodes = c.kubeletOnce(ctx, d, sha, into); fromNodes == nil || ctx.Err() != nil {
			return fromNodes
		}
	}
	fromSite := d.Kubelet(ctx, releaseURL, version, runtime.GOARCH, sha, into)
	if fromSite != nil && errors.Is(fromNodes, errBusy) {
		if fromNodes = c.Kubelet(ctx, d, sha, into); fromNodes == nil {
			return nil
		}
	}
	if fromSite != nil {
		return errors.Join(fromSite, fromNodes)
	}
	return nil
}
