// Package imageload imports an image into containerd with the same result as a pull. It uses only calls that containerd 1.6 has.
package imageload

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	imagesapi "github.com/containerd/containerd/api/services/images/v1"
	leasesapi "github.com/containerd/containerd/api/services/leases/v1"
	"github.com/containerd/containerd/api/types"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// leaseDuration limits one image's import, and how long containerd keeps the data of an import that was killed.
const leaseDuration = time.Hour

// BlobSource passes a blob's content to use.
type BlobSource func(blob v1.Descriptor, use func(io.Reader) error) error

// Load imports an image, unless the runtime has it, and waits until the kubelet can run it by name and by
// digest. The name is written last, so a killed import does not look finished.
func Load(ctx context.Context, client *cri.Client, name string, contents image.Contents, from BlobSource) error {
	if loaded, err := IsLoaded(ctx, client, name, contents); loaded || err != nil {
		return err
	}
	if about, err := DescribeRuntime(ctx, client); err != nil || !about.Containerd {
		return cmp.Or(err, about.UnsupportedError())
	}
	ref, err := image.ParseReference(name)
	if err != nil {
		return err
	}
	names := slices.Compact([]string{ref.Repository() + "@" + contents.Root.Digest.String(), name})
	if err := withLease(ctx, client, func(ctx context.Context) error { return importImage(ctx, client, names, contents, from) }); err != nil {
		return hint.Wrap(err).Fix("check the room on containerd's disk and its log, then run the same command again")
	}
	// containerd's CRI learns of new names through events, in order, so it is enough to wait for the last name.
	poll := wait.Options{Interval: 10 * time.Millisecond, Timeout: queryTimeout}
	return poll.Until(ctx, "containerd to list the image", func(ctx context.Context) error {
		if loaded, err := IsLoaded(ctx, client, name, contents); loaded || err != nil {
			return err
		}
		return errors.New("its CRI does not show it: see its log")
	})
}

// withLease calls do under a containerd lease, which protects new blobs and snapshots from garbage collection
// until an image refers to them.
func withLease(ctx context.Context, client *cri.Client, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, "containerd-namespace", "k8s.io"), leaseDuration)
	defer cancel()
	leases, id := leasesapi.NewLeasesClient(client.Conn), "bootlet-"+rand.Text()
	expiry := map[string]string{"containerd.io/gc.expire": time.Now().Add(leaseDuration).Format(time.RFC3339)}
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

// importImage stores and unpacks the image's blobs, and then creates or updates an image record for each name.
func importImage(ctx context.Context, client *cri.Client, names []string, contents image.Contents, from BlobSource) error {
	for _, blob := range contents.Blobs() {
		if err := from(blob, func(content io.Reader) error { return putBlob(ctx, client, blob, content) }); err != nil {
			return err
		}
	}
	if err := labelReferences(ctx, client, contents); err != nil {
		return err
	}
	if err := unpack(ctx, client, contents); err != nil {
		return err
	}
	records := imagesapi.NewImagesClient(client.Conn)
	for _, name := range names {
		record := &imagesapi.Image{Name: name, Target: containerdDescriptor(contents.Root)}
		_, err := records.Create(ctx, &imagesapi.CreateImageRequest{Image: record})
		if status.Code(err) == codes.AlreadyExists {
			// Clearing the labels makes CRI treat the image as new, and add a record under the image's ID.
			mask := &fieldmaskpb.FieldMask{Paths: []string{"target", "labels"}}
			_, err = records.Update(ctx, &imagesapi.UpdateImageRequest{Image: record, UpdateMask: mask})
		}
		if err != nil {
			return fmt.Errorf("name it %s: %w", name, err)
		}
	}
	return nil
}

func containerdDescriptor(d v1.Descriptor) *types.Descriptor {
	return &types.Descriptor{MediaType: string(d.MediaType), Digest: d.Digest.String(), Size: d.Size}
}

const queryTimeout = 30 * time.Second

// RuntimeInfo is what a node without a registry needs to know about its container runtime.
type RuntimeInfo struct {
	Name       string
	Containerd bool
	// SandboxImage is the image with which containerd starts each pod. It is empty from 2.0 on, which does not report it.
	SandboxImage string
}

// DescribeRuntime asks the runtime for its name and its sandbox image.
func DescribeRuntime(ctx context.Context, client *cri.Client) (RuntimeInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	version, err := client.Runtime.Version(ctx, &runtimeapi.VersionRequest{})
	if err != nil {
		return RuntimeInfo{}, fmt.Errorf("ask the runtime for its version: %w", err)
	}
	about := RuntimeInfo{Name: version.GetRuntimeName(), Containerd: version.GetRuntimeName() == "containerd"}
	if !about.Containerd {
		return about, nil
	}
	state, err := client.Runtime.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
	if err != nil {
		return RuntimeInfo{}, fmt.Errorf("ask the runtime for its settings: %w", err)
	}
	var settings struct{ SandboxImage string }
	_ = json.Unmarshal([]byte(state.GetInfo()["config"]), &settings) // then it is not known
	about.SandboxImage = settings.SandboxImage
	return about, nil
}

// UnsupportedError returns the error for a runtime into which no image can be imported.
func (r RuntimeInfo) UnsupportedError() error {
	return hint.Errorf("images can be imported only into containerd, and this host's runtime is %s", r.Name).
		Fix("give it the images that 'bootlet bundle verify' lists with its own tools, then run the same command again")
}

// Status returns the runtime's record of an image, or nil if the kubelet would have to pull it. It waits for at most 30 seconds.
func Status(ctx context.Context, client *cri.Client, name string) (*runtimeapi.Image, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return client.ImageStatus(ctx, name)
}

// IsLoaded reports whether the runtime has exactly that image under that name.
func IsLoaded(ctx context.Context, client *cri.Client, name string, contents image.Contents) (bool, error) {
	present, err := Status(ctx, client, name)
	return present != nil && strings.TrimPrefix(present.GetId(), "sha256:") == contents.Config.Digest.Hex, err
}
