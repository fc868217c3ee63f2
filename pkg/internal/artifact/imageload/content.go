package imageload

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"

	contentapi "github.com/containerd/containerd/api/services/content/v1"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

const chunkSize = 1 << 20

// putBlob stores a blob in containerd, unless it is there. Either way the blob is added to the lease.
func putBlob(ctx context.Context, client *cri.Client, blob v1.Descriptor, content io.Reader) error {
	if err := sendBlob(ctx, client, blob, content); err != nil && status.Code(err) != codes.AlreadyExists {
		return fmt.Errorf("store %s: %w", blob.Digest, err)
	}
	return nil
}

// sendBlob streams a blob to containerd's content store in chunks, and commits it.
func sendBlob(ctx context.Context, client *cri.Client, blob v1.Descriptor, content io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := contentapi.NewContentClient(client.Conn).Write(ctx)
	if err != nil {
		return err
	}
	ref := "bootlet-" + rand.Text()
	exchange := func(action contentapi.WriteAction, offset int64, data []byte) (int64, error) {
		request := &contentapi.WriteContentRequest{
			Action: action, Ref: ref, Total: blob.Size, Expected: blob.Digest.String(), Offset: offset, Data: data,
		}
		// On a failed stream, Send returns io.EOF, and Recv returns the reason.
		if err := stream.Send(request); err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		reply, err := stream.Recv()
		return reply.GetOffset(), err
	}
	// If another namespace has the blob, the offset is already at its end.
	offset, err := exchange(contentapi.WriteAction_STAT, 0, nil)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, content, offset); err != nil {
		return err
	}
	for chunk := make([]byte, min(chunkSize, blob.Size)); offset < blob.Size; {
		n, err := io.ReadFull(content, chunk[:min(chunkSize, blob.Size-offset)])
		if err != nil {
			return err
		}
		if _, err := exchange(contentapi.WriteAction_WRITE, offset, chunk[:n]); err != nil {
			return err
		}
		offset += int64(n)
	}
	// containerd checks the size and the digest.
	_, err = exchange(contentapi.WriteAction_COMMIT, offset, nil)
	return err
}

// labelReferences labels the manifest and the index with the blobs that they refer to, as a pull does, so that
// garbage collection keeps those blobs.
func labelReferences(ctx context.Context, client *cri.Client, contents image.Contents) error {
	const prefix = "containerd.io/gc.ref.content."
	children := map[string]string{prefix + "config": contents.Config.Digest.String()}
	for i, layer := range contents.Layers {
		children[prefix+"l."+strconv.Itoa(i)] = layer.Digest.String()
	}
	if err := setLabels(ctx, client, contents.Manifest, children); err != nil || !contents.Root.MediaType.IsIndex() {
		return err
	}
	// A pull uses numbered labels, which may already refer to other platforms' manifests, so this label has a name.
	return setLabels(ctx, client, contents.Root, map[string]string{prefix + "m.bootlet": contents.Manifest.Digest.String()})
}

func setLabels(ctx context.Context, client *cri.Client, blob v1.Descriptor, labels map[string]string) error {
	mask := &fieldmaskpb.FieldMask{}
	for key := range labels {
		mask.Paths = append(mask.Paths, "labels."+key)
	}
	request := &contentapi.UpdateRequest{Info: &contentapi.Info{Digest: blob.Digest.String(), Labels: labels}, UpdateMask: mask}
	if _, err := contentapi.NewContentClient(client.Conn).Update(ctx, request); err != nil {
		return fmt.Errorf("label %s: %w", blob.Digest, err)
	}
	return nil
}
