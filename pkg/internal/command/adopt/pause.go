package adopt

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

// pauseImage is the image of the runtime's sandboxes, or empty if it does not tell.
// No one answer has it in every runtime and version, so each failed question leads to the next.
func pauseImage(ctx context.Context, runtime *cri.Client) string {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var shown struct{ SandboxImage, Image string }
	status, _ := runtime.Runtime.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
	if json.Unmarshal([]byte(status.GetInfo()["config"]), &shown) == nil && shown.SandboxImage != "" {
		return shown.SandboxImage
	}

	sandboxes, _ := runtime.Runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	var newest *runtimeapi.PodSandbox
	for _, sandbox := range sandboxes.GetItems() {
		if sandbox.GetCreatedAt() >= newest.GetCreatedAt() {
			newest = sandbox
		}
	}
	sandbox, _ := runtime.Runtime.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: newest.GetId(), Verbose: true})
	if json.Unmarshal([]byte(sandbox.GetInfo()["info"]), &shown) == nil && shown.Image != "" {
		return shown.Image
	}

	images, _ := runtime.Images.ListImages(ctx, &runtimeapi.ListImagesRequest{})
	found := ""
	for _, image := range images.GetImages() {
		// A runtime pins its own.
		if i := slices.IndexFunc(image.GetRepoTags(), isPause); i >= 0 && (found == "" || image.GetPinned()) {
			found = image.GetRepoTags()[i]
		}
	}
	return found
}

func isPause(image string) bool { return strings.Contains(path.Base(image), "pause") }
