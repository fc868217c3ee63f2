package imageload

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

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
