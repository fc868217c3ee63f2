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

// CheckRuntime changes nothing. It says whether Install would leave the runtime able to run the
// images that a cluster needs from its repository.
func (b *Bundle) CheckRuntime(ctx context.Context, runtime *cri.Client, needed []string, repository string) error {
	about, err := imageload.Describe(ctx, runtime)
	if err != nil {
		return err
	}
	lacks := func(name string) (bool, error) {
		if b.Has(name) {
			return false, nil
		}
		present, err := imageload.Status(ctx, runtime, name)
		return present == nil, err
	}
	for _, name := range b.Images {
		if about.Containerd {
			break
		}
		if loaded, err := imageload.Loaded(ctx, runtime, name, b.contents[name]); err != nil || !loaded {
			return cmp.Or(err, about.Unsupported())
		}
	}
	for _, name := range needed {
		if lacking, err := lacks(name); err != nil || lacking {
			return cmp.Or(err, b.Lacks(name, repository))
		}
	}
	if about.SandboxImage == "" {
		return nil
	}
	if lacking, err := lacks(about.SandboxImage); err != nil || !lacking {
		return err
	}
	return hint.Errorf("containerd starts each pod with %s, which neither it nor bundle %s has", about.SandboxImage, b.Path).
		Fix("%s", b.sandboxAdvice(about.SandboxImage))
}

// CheckSandbox says, after Install, whether the runtime can start a pod. CheckRuntime cannot always know:
// only containerd 1.x tells which image it starts pods with.
func (b *Bundle) CheckSandbox(ctx context.Context, runtime *cri.Client, systemdCgroups bool) error {
	err := runtime.CheckSandbox(ctx, systemdCgroups)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return hint.Errorf("the container runtime cannot start a pod with the images of bundle %s\n%s", b.Path, status.Convert(err).Message()).
		Fix("if it lacks its sandbox image, %s", b.sandboxAdvice("and that image's name"))
}

func (b *Bundle) sandboxAdvice(missing string) string {
	advice := "make the bundle with --image " + missing
	if i := slices.IndexFunc(b.Images, func(name string) bool { return strings.Contains(name, "/pause:") }); i >= 0 {
		return "set its sandbox image to " + b.Images[i] + ", or " + advice
	}
	return advice
}
