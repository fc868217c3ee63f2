package peer

import (
	"context"
	"encoding/json"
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

// Bundle returns the path of a verified copy of the bundle with that digest, in bundle.Dir. If this node has
// none, it downloads one from a control-plane node. The downloader's Dir is not used.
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
		return c.askAll(ctx, http.MethodHead, bundlesPath+digest, func(transport http.RoundTripper, source *url.URL, _ []byte) error {
			d.Transport = transport
			return d.Save(ctx, source, digest, path)
		})
	})
	if err != nil {
		return "", fmt.Errorf("fetch bundle %.12s from the control-plane nodes: %w", digest, err)
	}
	return path, nil
}

// KubeletOrRelease downloads a kubelet into a store from a control-plane node, or else from the release site. It
// waits for a busy node only if the release site fails too.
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

// ProvenKubelet asks the control-plane nodes for their proven kubelet, and returns the first valid answer.
func (c Client) ProvenKubelet(ctx context.Context) (ProvenKubelet, error) {
	var proven ProvenKubelet
	err := c.askAll(ctx, http.MethodGet, provenPath, func(_ http.RoundTripper, _ *url.URL, body []byte) error {
		var named ProvenKubelet
		if json.Unmarshal(body, &named) != nil || named.Version == "" || named.Arch == "" || !store.IsDigest(named.SHA256) {
			return errors.New("its answer does not describe a kubelet")
		}
		proven = named
		return nil
	})
	if err != nil {
		return ProvenKubelet{}, fmt.Errorf("ask the control-plane nodes for their proven kubelet: %w", err)
	}
	return proven, nil
}

// Kubelet downloads the binary with the given checksum from a control-plane node into a store, unless it is there.
// It waits for the nodes that are fetching it, or are busy with other transfers.
// If the download from one node fails, it is resumed from the next node that has the binary.
func (c Client) Kubelet(ctx context.Context, d download.Downloader, sha string, into store.Store) error {
	return retryWhileBusy(ctx, func() error { return c.kubeletOnce(ctx, d, sha, into) })
}

// kubeletOnce is Kubelet without the wait for busy nodes: it tries each node once.
func (c Client) kubeletOnce(ctx context.Context, d download.Downloader, sha string, into store.Store) error {
	if _, err := into.Path(sha); err == nil || !store.IsDigest(sha) {
		return err
	}
	err := c.askAll(ctx, http.MethodHead, kubeletsPath+sha, func(transport http.RoundTripper, source *url.URL, _ []byte) error {
		// On a control-plane node, its own peer server may have just downloaded it into this store.
		if _, err := into.Path(sha); err == nil {
			return nil
		}
		d.Transport = transport
		return d.Fetch(ctx, source, sha, into)
	})
	if err != nil {
		return fmt.Errorf("fetch kubelet %.12s from the control-plane nodes: %w", sha, err)
	}
	return nil
}

// retryWhileBusy repeats a download until a node has room for the transfer. A node ends each transfer that stalls or
// takes too long, so its queue always moves. The downloader's own retries set the pace.
func retryWhileBusy(ctx context.Context, try func() error) error {
	return retryOn(ctx, errBusy, 0, try)
}
