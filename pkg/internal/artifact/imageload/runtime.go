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

// Runtime is what matters about a container runtime to a node with no registry.
type Runtime struct {
	Name       string
	Containerd bool
	// SandboxImage is the one with which containerd starts each pod. From 2.0 on it does not tell, and this is empty.
	SandboxImage string
}

// Describe asks the runtime.
func Describe(ctx context.Context, client *cri.Client) (Runtime, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	version, err := client.Runtime.Version(ctx, &runtimeapi.VersionRequest{})
	if err != nil {
		return Runtime{}, fmt.Errorf("ask the runtime for its version: %w", err)
	}
	about := Runtime{Name: version.GetRuntimeName(), Containerd: version.GetRuntimeName() == "containerd"}
	if !about.Containerd {
		return about, nil
	}
	state, err := client.Runtime.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
	if err != nil {
		return Runtime{}, fmt.Errorf("ask the runtime for its settings: %w", err)
	}
	var settings struct{ SandboxImage string }
	_ = json.Unmarshal([]byte(state.GetInfo()["config"]), &settings) // then it is not known
	about.SandboxImage = settings.SandboxImage
	return about, nil
}

// Unsupported is the error for a runtime into which no image can be loaded.
func (r Runtime) Unsupported() error {
	return hint.Errorf("images can be imported only into containerd, and this host's runtime is %s", r.Name).
		Fix("give it the images that 'bootlet bundle verify' lists with its own tools, then run the same command again")
}

// Status is nil for an image that the kubelet would have to pull.
func Status(ctx context.Context, client *cri.Client, name string) (*runtimeapi.Image, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return client.ImageStatus(ctx, name)
}

// Loaded reports whether the runtime has just that image under that name.
func Loaded(ctx context.Context, client *cri.Client, name string, contents image.Contents) (bool, error) {
	present, err := Status(ctx, client, name)
	return present != nil && strings.TrimPrefix(present.GetId(), "sha256:") == contents.Config.Digest.Hex, err
}
