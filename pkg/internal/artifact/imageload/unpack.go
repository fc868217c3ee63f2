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

// unpack does now what CRI would do at the first container's start, where a full disk shows too late.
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
		if err := (layerSnapshot{snapshotter, chain, parent}).make(ctx, client, layer, contents.DiffIDs[i]); err != nil {
			return fmt.Errorf("unpack %s: %w", layer.Digest, err)
		}
		parent = chain
	}
	return label(ctx, client, contents.Config, map[string]string{"containerd.io/gc.ref.snapshot." + snapshotter: parent})
}

// snapshotterOf reads the name of CRI's snapshotter from that of its directory, which every release shows.
// It is empty for one that has a directory elsewhere.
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

// layerSnapshot is a layer on top of those before it.
type layerSnapshot struct{ snapshotter, name, parent string }

func (s layerSnapshot) make(ctx context.Context, client *cri.Client, layer v1.Descriptor, diffID v1.Hash) error {
	snapshots := snapshotsapi.NewSnapshotsClient(client.Conn)
	if _, err := snapshots.Stat(ctx, &snapshotsapi.StatSnapshotRequest{Snapshotter: s.snapshotter, Key: s.name}); status.Code(err) != codes.NotFound {
		return err
	}
	// One that is left uncommitted goes with the lease.
	key := "extract-" + rand.Text() + " " + s.name
	active, err := snapshots.Prepare(ctx, &snapshotsapi.PrepareSnapshotRequest{Snapshotter: s.snapshotter, Key: key, Parent: s.parent})
	if err != nil {
		return err
	}
	// containerd trusts a committed snapshot after a power cut, so it is synced first by the releases that can.
	reply, err := diffapi.NewDiffClient(client.Conn).Apply(ctx, &diffapi.ApplyRequest{Diff: descriptor(layer), Mounts: active.GetMounts(), SyncFs: true})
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
