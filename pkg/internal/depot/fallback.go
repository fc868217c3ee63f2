package depot

import (
	"context"
	"errors"
	"runtime"

	"github.com/bootlet/bootlet/pkg/internal/release"
	"github.com/bootlet/bootlet/pkg/internal/store"
)

// KubeletOrRelease is Kubelet, with the release site for what no control-plane node hands over.
func (c Client) KubeletOrRelease(ctx context.Context, d release.Downloader, releaseURL, version, sha string, into store.Store) error {
	var fromNodes error
	if len(c.Addresses) > 0 && store.IsDigest(sha) {
		if fromNodes = c.Kubelet(ctx, d, sha, into); fromNodes == nil || ctx.Err() != nil {
			return fromNodes
		}
	}
	if err := d.Kubelet(ctx, releaseURL, version, runtime.GOARCH, sha, into); err != nil {
		return errors.Join(err, fromNodes)
	}
	return nil
}
