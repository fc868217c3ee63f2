package install

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/imageload"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// pullImage pulls an image, unless the runtime has it, and syncs it to disk. A runtime records an image before its files
// are on disk, so after a power cut it could run a damaged image for ever. A marker file therefore exists until the sync
// is done, and an image that still has its marker is removed and pulled again.
func (h Host) pullImage(ctx context.Context, step *ui.Step, image string) error {
	spec := &runtimeapi.ImageSpec{Image: image}
	marker := h.Node.Path(nodestate.DownloadDir, fmt.Sprintf("pulling-%.8x", sha256.Sum256([]byte(image))))
	if _, err := os.Stat(marker); err == nil && h.Bundle == nil {
		if _, err := h.Runtime.Images.RemoveImage(ctx, &runtimeapi.RemoveImageRequest{Image: spec}); err != nil {
			return fmt.Errorf("cannot remove %s, whose pull was interrupted: %w", image, err)
		}
	} else if present, err := imageload.Status(ctx, h.Runtime, image); present != nil {
		return nil
	} else if h.Bundle != nil {
		return cmp.Or(err, h.Bundle.MissingImageError(image, h.Cluster.ImageRepository))
	}
	step.SetActivity("pulling " + image)
	if err := errors.Join(fsutil.MkdirAll(h.Node.Path(nodestate.StateDir), 0o700), fsutil.WriteFile(marker, nil, 0o600)); err != nil {
		return err
	}
	if _, err := h.Runtime.Images.PullImage(ctx, &runtimeapi.PullImageRequest{Image: spec}); err != nil {
		// A failed pull has recorded no image. The marker must go, or an image that the user imports would be removed.
		if ctx.Err() == nil {
			err = errors.Join(err, fsutil.Remove(marker))
		}
		return hint.Errorf("cannot pull %s: %w", image, err).
			Fix("check imageRepository, kubernetesVersion and the runtime's proxy and mirrors, then run the same command again")
	}
	if err := h.syncImages(ctx); err != nil {
		return fmt.Errorf("write %s to disk: %w", image, err)
	}
	return fsutil.Remove(marker)
}

// syncImages syncs the filesystems on which the runtime stores images.
func (h Host) syncImages(ctx context.Context) error {
	info, err := h.Runtime.Images.ImageFsInfo(ctx, &runtimeapi.ImageFsInfoRequest{})
	for _, disk := range info.GetImageFilesystems() {
		// containerd reports a directory that some snapshotters do not create.
		path := disk.GetFsId().GetMountpoint()
		if _, missing := os.Stat(path); missing != nil {
			path = filepath.Dir(path)
		}
		err = errors.Join(err, fsutil.SyncFilesystem(path))
	}
	return err
}
