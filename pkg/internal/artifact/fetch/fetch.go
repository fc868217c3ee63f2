// Package fetch gets the binaries and bundles that a node needs: from its store, a control-plane node or the release site.
package fetch

import (
	"context"
	"net/url"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/artifact/allowlist"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/peer"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
)

// Fetcher gets binaries and bundles for one node, and verifies each against its SHA-256.
type Fetcher struct {
	// Store receives the binaries.
	Store store.Store
	// Peers are the control-plane nodes. With no addresses, kubelets come from the release site alone.
	Peers      peer.Client
	Downloader download.Downloader
	ReleaseURL string

	allowlistFile string
}

// New returns the Fetcher for a node with these settings.
func New(node nodestate.Node, settings nodestate.Settings) Fetcher {
	return Fetcher{
		Store:         store.New(node.StateDirs()),
		Peers:         peer.NodeClient(node),
		Downloader:    download.Downloader{Dir: node.Path(nodestate.DownloadDir), Proxy: settings.Proxy},
		ReleaseURL:    settings.ReleaseURL,
		allowlistFile: node.Path(allowlist.File),
	}
}

// CheckAllowed returns an error if the host's allowlist forbids downloading that binary. Callers check binaries that the cluster
// names, but not those that the host's administrator names, nor a kubelet that was proven on this node.
func (f Fetcher) CheckAllowed(sha string) error { return allowlist.CheckDownload(f.allowlistFile, sha) }

// KubeletSHA256 returns the checksum that the release site publishes for a kubelet.
func (f Fetcher) KubeletSHA256(ctx context.Context, version, arch string) (string, error) {
	return f.Downloader.KubeletSHA256(ctx, f.ReleaseURL, version, arch)
}

// Kubelet puts the kubelet with that checksum into the store, unless it is there. It tries the peers, then the release site.
func (f Fetcher) Kubelet(ctx context.Context, version, sha string) error {
	return f.Peers.KubeletOrRelease(ctx, f.Downloader, f.ReleaseURL, version, sha, f.Store)
}

// Bootlet returns the path of a bootlet build in the store. It fetches a missing one from its URL, or else from a peer.
func (f Fetcher) Bootlet(ctx context.Context, build v1alpha1.Binary) (path string, err error) {
	if path, err = f.Store.Path(build.SHA256); err == nil {
		return path, nil
	}
	if source, parseErr := url.Parse(build.URL); build.URL != "" && parseErr == nil {
		err = f.Downloader.Fetch(ctx, source, build.SHA256, f.Store)
	} else {
		err = f.Peers.Kubelet(ctx, f.Downloader, build.SHA256, f.Store)
	}
	if err != nil {
		return "", err
	}
	return f.Store.Path(build.SHA256)
}

// Bundle fetches the bundle with that checksum from a peer, and opens it.
func (f Fetcher) Bundle(ctx context.Context, sha string) (*bundle.Bundle, error) {
	path, err := f.Peers.Bundle(ctx, f.Downloader, sha)
	if err != nil {
		return nil, err
	}
	return bundle.Open(ctx, path)
}
