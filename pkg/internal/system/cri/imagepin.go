package cri

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	imagesapi "github.com/containerd/containerd/api/services/images/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// containerd reports an image as pinned while any of its records has pinLabel.
	pinLabel = "io.cri-containerd.pinned"
	pinned   = "pinned"
	// ownLabel tells bootlet's pins from containerd's and the administrator's.
	ownLabel = "bootlet.io/pinned"

	pinTimeout = 15 * time.Second
)

var errPinUnsupported = errors.New("only containerd can be asked to pin images: pin them in this runtime's own configuration")

// IsPinUnsupported reports whether err says that the runtime has no way to pin images.
func IsPinUnsupported(err error) bool { return errors.Is(err, errPinUnsupported) }

// SyncPins pins those of images that are present, and removes bootlet's pins from all others.
// The kubelet's garbage collection does not delete a pinned image.
func SyncPins(ctx context.Context, client *Client, images []string) error {
	ctx, cancel := context.WithTimeout(ctx, pinTimeout)
	defer cancel()
	ctx = metadata.AppendToOutgoingContext(ctx, "containerd-namespace", "k8s.io")
	store := imagesapi.NewImagesClient(client.Conn)
	list, err := store.List(ctx, &imagesapi.ListImagesRequest{})
	switch {
	case status.Code(err) == codes.Unimplemented && len(images) == 0:
		return nil
	case status.Code(err) == codes.Unimplemented:
		return errPinUnsupported
	case err != nil:
		return fmt.Errorf("list images: %w", err)
	}

	wanted, unknown := recordNames(ctx, client, images)
	problems := []error{unknown}
	for _, record := range list.GetImages() {
		if wanted.Has(record.GetName()) && record.GetLabels()[pinLabel] != pinned {
			problems = append(problems, labelImage(ctx, store, record, pinned))
		}
	}
	// An image that could not be looked up may own any record, so nothing is unpinned then.
	for _, record := range list.GetImages() {
		if unknown == nil && !wanted.Has(record.GetName()) && record.GetLabels()[ownLabel] != "" {
			problems = append(problems, labelImage(ctx, store, record, ""))
		}
	}
	return errors.Join(problems...)
}

// recordNames lists the names under which containerd holds images: ID, tags and digests.
func recordNames(ctx context.Context, client *Client, images []string) (sets.Set[string], error) {
	names := sets.New[string]()
	var problems []error
	for _, reference := range images {
		if image, err := client.ImageStatus(ctx, reference); err != nil {
			problems = append(problems, err)
		} else if image != nil {
			names.Insert(image.GetId()).Insert(slices.Concat(image.GetRepoTags(), image.GetRepoDigests())...)
		}
	}
	return names, errors.Join(problems...)
}

// labelImage sets pinLabel and ownLabel on an image in one write. An empty value removes them.
func labelImage(ctx context.Context, store imagesapi.ImagesClient, record *imagesapi.Image, value string) error {
	labels := map[string]string{pinLabel: value, ownLabel: value}
	_, err := store.Update(ctx, &imagesapi.UpdateImageRequest{
		// containerd reads the target even where the mask leaves it out.
		Image:      &imagesapi.Image{Name: record.GetName(), Target: record.GetTarget(), Labels: labels},
		UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"labels." + pinLabel, "labels." + ownLabel}},
	})
	if err != nil && status.Code(err) != codes.NotFound {
		return fmt.Errorf("label image %s: %w", record.GetName(), err)
	}
	return nil
}
