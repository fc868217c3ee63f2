package peer

import (
	"context"
	"errors"
	"runtime"

	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
)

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
