package bundle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/cri"
	"github.com/bootlet/bootlet/pkg/internal/imageload"
)

// CheckRuntime changes nothing. It says whether Install would leave the runtime able to run the
// images that a cluster needs from its repository, and warns of what the runtime does not tell.
func (b *Bundle) CheckRuntime(ctx context.Context, runtime *cri.Client, needed []string, repository string, warn func(string)) error {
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
	fix := "make the bundle with --image " + about.SandboxImage
	if i := slices.IndexFunc(b.Images, func(name string) bool { return strings.Contains(name, "/pause:") }); i >= 0 {
		fix = "set its sandbox image to " + b.Images[i] + ", or " + fix
	}
	if about.Guessed {
		warn(fmt.Sprintf("unless configured otherwise, containerd starts each pod with %s, which neither it nor the bundle has\n%s", about.SandboxImage, fix))
		return nil
	}
	return fmt.Errorf("containerd starts each pod with %s, which neither it nor bundle %s has\n%s", about.SandboxImage, b.Path, fix)
}
