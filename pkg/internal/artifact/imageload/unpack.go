package imageload

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	diffapi "github.com/containerd/containerd/api/services/diff/v1"
	snapshotsapi "github.com/containerd/containerd/api/services/snapshots/v1"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

// unpack extracts the image's layers into containerd snapshots. CRI would do that at the first container's
// start, where a full disk shows too late.
func unpack(ctx context.Context, client *cri.Client, contents image.Contents) error {
	snapshotter, err := snapshotterOf(ctx, client)
	if snapshotter == "" || len(contents.Layers) == 0 {
		return err
	}
	parent := ""
	for i, layer := range contents.Layers {
		chain := contents.DiffIDs[i].String()
		if parent != "" {
			chain = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(parent+" "+chain)))
		}
		if err := (layerSnapshot{snapshotter, chain, parent}).create(ctx, client, layer, contents.DiffIDs[i]); err != nil {
			return fmt.Errorf("unpack %s: %w", layer.Digest, err)
		}
		parent = chain
	}
	return setLabels(ctx, client, contents.Config, map[string]string{"containerd.io/gc.ref.snapshot." + snapshotter: parent})
}

// snapshotterOf returns the name of CRI's snapshotter. It reads the name from the snapshotter's directory, which every
// containerd release reports. The name is empty if that directory is not at its usual place.
func snapshotterOf(ctx context.Context, client *cri.Client) (string, error) {
	info, err := client.Images.ImageFsInfo(ctx, &runtimeapi.ImageFsInfoRequest{})
	if err != nil {
		return "", fmt.Errorf("ask for the snapshotter: %w", err)
	}
	if filesystems := info.GetImageFilesystems(); len(filesystems) > 0 {
		if name, ok := strings.CutPrefix(path.Base(filesystems[0].GetFsId().GetMountpoint()), "io.containerd.snapshotter.v1."); ok {
			return name, nil
		}
	}
	return "", nil
}

// layerSnapshot names the containerd snapshot of one layer on top of the layers before it.
type layerSnapshot struct{ snapshotter, name, parent string }

// create applies layer to the parent snapshot and commits the result, unless the snapshot exists.
func (s layerSnapshot) create(ctx context.Context, client *cri.Client, layer v1.Descriptor, diffID v1.Hash) error {
	snapshots := snapshotsapi.NewSnapshotsClient(client.Conn)
	_, err := snapshots.Stat(ctx, &snapshotsapi.StatSnapshotRequest{Snapshotter: s.snapshotter, Key: s.name})
	if status.Code(err) != codes.NotFound {
		return err
	}
	// A snapshot that is never committed is removed when the lease ends.
	key := "extract-" + rand.Text() + " " + s.name
	active, err := snapshots.Prepare(ctx, &snapshotsapi.PrepareSnapshotRequest{Snapshotter: s.snapshotter, Key: key, Parent: s.parent})
	if err != nil {
		return err
	}
	// containerd trusts a committed snapshot after a power cut, so it is synced first. Older releases ignore SyncFs.
	request := &diffapi.ApplyRequest{Diff: containerdDescriptor(layer), Mounts: active.GetMounts(), SyncFs: true}
	reply, err := diffapi.NewDiffClient(client.Conn).Apply(ctx, request)
	if err != nil {
		return err
	}
	if got := reply.GetApplied().GetDigest(); got != diffID.String() {
		return fmt.Errorf("it unpacks to %s, and the image's config says %s", got, diffID)
	}
	_, err = snapshots.Commit(ctx, &snapshotsapi.CommitSnapshotRequest{Snapshotter: s.snapshotter, Name: s.name, Key: key})
	if status.Code(err) == codes.AlreadyExists {
		return nil
	}
	return err
}
