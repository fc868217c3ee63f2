package bundle

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/bootlet/bootlet/pkg/internal/artifact/imageload"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// CheckRuntime returns an error unless, after Install, the runtime would have the needed images and its sandbox image.
// It changes nothing. repository is the cluster's image repository, for the error's text.
func (b *Bundle) CheckRuntime(ctx context.Context, runtime *cri.Client, needed []string, repository string) error {
	about, err := imageload.DescribeRuntime(ctx, runtime)
	if err != nil {
		return err
	}
	lacks := func(name string) (bool, error) {
		if b.HasImage(name) {
			return false, nil
		}
		present, err := imageload.Status(ctx, runtime, name)
		return present == nil, err
	}
	for _, name := range b.Images {
		if about.Containerd {
			break
		}
		if loaded, err := imageload.IsLoaded(ctx, runtime, name, b.contents[name]); err != nil || !loaded {
			return cmp.Or(err, about.UnsupportedError())
		}
	}
	for _, name := range needed {
		if lacking, err := lacks(name); err != nil || lacking {
			return cmp.Or(err, b.MissingImageError(name, repository))
		}
	}
	if about.SandboxImage == "" {
		return nil
	}
	if lacking, err := lacks(about.SandboxImage); err != nil || !lacking {
		return err
	}
	return hint.Errorf("containerd starts each pod with %s, which neither it nor bundle %s has", about.SandboxImage, b.Path).
		Fix("%s", b.sandboxFix(about.SandboxImage))
}

// CheckSandbox starts a test pod after Install, to find out whether the runtime has its sandbox image.
// CheckRuntime cannot always know, since only containerd 1.x reports which image that is.
func (b *Bundle) CheckSandbox(ctx context.Context, runtime *cri.Client, systemdCgroups bool) error {
	err := runtime.CheckSandbox(ctx, systemdCgroups)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return hint.Errorf("the container runtime cannot start a pod with the images of bundle %s\n%s", b.Path, status.Convert(err).Message()).
		Fix("if it lacks its sandbox image, %s", b.sandboxFix("and that image's name"))
}

// sandboxFix returns the advice for a runtime that lacks its sandbox image.
func (b *Bundle) sandboxFix(missing string) string {
	advice := "make the bundle with --image " + missing
	if i := slices.IndexFunc(b.Images, func(name string) bool { return strings.Contains(name, "/pause:") }); i >= 0 {
		return "set its sandbox image to " + b.Images[i] + ", or " + advice
	}
	return advice
}
