package checkpointer

import (
	"context"
	"slices"
	"testing"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

// oneImage is a runtime that has one image, under these names.
type oneImage struct {
	runtimeapi.ImageServiceClient
	names []string
}

func (r oneImage) ImageStatus(_ context.Context, request *runtimeapi.ImageStatusRequest, _ ...grpc.CallOption,
) (*runtimeapi.ImageStatusResponse, error) {
	if !slices.Contains(r.names, request.GetImage().GetImage()) {
		return &runtimeapi.ImageStatusResponse{}, nil
	}
	image := &runtimeapi.Image{Id: "id", RepoDigests: []string{"docker.io/library/busybox@sha256:1"}}
	return &runtimeapi.ImageStatusResponse{Image: image}, nil
}

func TestACheckpointSpellsItsImageAsThePodDid(t *testing.T) {
	runtime := oneImage{names: []string{"id", "busybox@sha256:1", "docker.io/library/busybox@sha256:1"}}
	c := &checkpointer{Options: Options{Runtime: &cri.Client{Images: runtime}}}
	for spelled, want := range map[string]string{
		"busybox:1": "busybox@sha256:1", "example.com/retagged:1": "docker.io/library/busybox@sha256:1",
	} {
		if got := c.imageByDigest(t.Context(), "id", spelled); got != want {
			t.Errorf("%s: got %q, want %q", spelled, got, want)
		}
	}
}
