// Package imageload puts an image into containerd as a pull would, with the calls that it has had since 1.6.
package imageload

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	imagesapi "github.com/containerd/containerd/api/services/images/v1"
	leasesapi "github.com/containerd/containerd/api/services/leases/v1"
	"github.com/containerd/containerd/api/types"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// leaseFor bounds one image's import, and the life of what a killed one leaves.
const leaseFor = time.Hour

// Source hands a blob's content to use.
type Source func(blob v1.Descriptor, use func(io.Reader) error) error

// Load returns once the kubelet can run the image by its name and by its registry's digest.
// The name is written last, so an import that is killed shows as not done.
func Load(ctx context.Context, client *cri.Client, name string, contents image.Contents, from Source) error {
	if loaded, err := Loaded(ctx, client, name, contents); loaded || err != nil {
		return err
	}
	if about, err := Describe(ctx, client); err != nil || !about.Containerd {
		return cmp.Or(err, about.Unsupported())
	}
	ref, err := image.ParseReference(name)
	if err != nil {
		return err
	}
	names := slices.Compact([]string{ref.Repository() + "@" + contents.Root.Digest.String(), name})
	if err := leased(ctx, client, func(ctx context.Context) error { return load(ctx, client, names, contents, from) }); err != nil {
		return hint.Wrap(err).Fix("check the room on containerd's disk and its log, then run the same command again")
	}
	// containerd's CRI learns of new names through events, in order, so it is enough to wait for the last name.
	poll := wait.Options{Interval: 10 * time.Millisecond, Timeout: queryTimeout}
	return poll.Until(ctx, "containerd to list the image", func(ctx context.Context) error {
		if loaded, err := Loaded(ctx, client, name, contents); loaded || err != nil {
			return err
		}
		return errors.New("its CRI does not show it: see its log")
	})
}

// leased keeps containerd's garbage collection away from what do makes, until an image refers to it.
func leased(ctx context.Context, client *cri.Client, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, "containerd-namespace", "k8s.io"), leaseFor)
	defer cancel()
	leases, id := leasesapi.NewLeasesClient(client.Conn), "bootlet-"+rand.Text()
	expiry := map[string]string{"containerd.io/gc.expire": time.Now().Add(leaseFor).Format(time.RFC3339)}
	if _, err := leases.Create(ctx, &leasesapi.CreateRequest{ID: id, Labels: expiry}); err != nil {
		return fmt.Errorf("take a lease: %w", err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
		defer cancel()
		_, _ = leases.Delete(ctx, &leasesapi.DeleteRequest{ID: id}) // else it expires
	}()
	return do(metadata.AppendToOutgoingContext(ctx, "containerd-lease", id))
}

func load(ctx context.Context, client *cri.Client, names []string, contents image.Contents, from Source) error {
	for _, blob := range contents.Blobs() {
		if err := from(blob, func(content io.Reader) error { return putBlob(ctx, client, blob, content) }); err != nil {
			return err
		}
	}
	if err := link(ctx, client, contents); err != nil {
		return err
	}
	if err := unpack(ctx, client, contents); err != nil {
		return err
	}
	records := imagesapi.NewImagesClient(client.Conn)
	for _, name := range names {
		record := &imagesapi.Image{Name: name, Target: descriptor(contents.Root)}
		_, err := records.Create(ctx, &imagesapi.CreateImageRequest{Image: record})
		if status.Code(err) == codes.AlreadyExists {
			// With no labels, CRI takes it for new, and gives it a record under its ID.
			_, err = records.Update(ctx, &imagesapi.UpdateImageRequest{Image: record, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"target", "labels"}}})
		}
		if err != nil {
			return fmt.Errorf("name it %s: %w", name, err)
		}
	}
	return nil
}

func descriptor(d v1.Descriptor) *types.Descriptor {
	return &types.Descriptor{MediaType: string(d.MediaType), Digest: d.Digest.String(), Size: d.Size}
}
