package cli

import (
	"errors"
	"net/netip"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

func newBundle() *cobra.Command {
	return newParent("bundle", "Create and check the file that air-gapped hosts install from", newBundleCreate(), newBundleVerify())
}

type bundleCreateFlags struct {
	cluster         clusterFlags
	arch            string
	images, mirrors []string
	output          outputFlag
}

func newBundleCreate() *cobra.Command {
	var f bundleCreateFlags
	cmd := &cobra.Command{
		Use:   "create FILE",
		Short: "Write every binary and image of a version and an architecture to one file",
		Long: "Write every binary and image of a version and an architecture to one file, of at most 64 GiB.\n\n" +
			"It needs no root and no container engine. It logs in to registries with Docker's credentials.\n" +
			"A bundle of this machine's architecture also holds bootlet: 'tar -xf FILE bootlet' extracts it.",
		Example: "  bootlet bundle create bundle.tar --kubernetes-version " + versions.DefaultVersion() + " --image busybox:1.37",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			recipe, err := f.recipe(cmd, args[0])
			if err != nil {
				return err
			}
			return f.output.printResult(bundle.Create(cmd.Context(), newReporter(cmd), args[0], recipe))
		},
	}
	flags := cmd.Flags()
	// Of the flags that describe a cluster, only these affect what it downloads.
	all := &cobra.Command{}
	f.cluster.addTo(all)
	for _, name := range []string{
		"config", "disable", "addons", "kubernetes-version", "image-repository",
		"release-url", "cni-release-url", "containerd-release-url", "runc-release-url",
	} {
		flags.AddFlag(all.Flag(name))
	}
	flags.StringVar(&f.arch, "arch", runtime.GOARCH, "one of "+strings.Join(image.Architectures(), ", "))
	completeFlag(cmd, "arch", image.Architectures())
	flags.StringSliceVar(&f.images, "image", nil, "one more `image`, by tag or digest; may be repeated")
	flags.StringArrayVar(&f.mirrors, "mirror", nil,
		"fetch images from `[REGISTRY=]URL`, and keep their names; http:// allows plain HTTP; may be repeated")
	f.output.addTo(cmd)
	return cmd
}

// recipe checks the command line, and returns what the bundle is to hold.
func (f *bundleCreateFlags) recipe(cmd *cobra.Command, path string) (bundle.CreateOptions, error) {
	sources, clusterErr := f.cluster.sources(cmd)
	mirrors, mirrorErr := image.ParseMirrors(f.mirrors)
	extraImages, imageErr := parseImages(f.images)
	problems := []error{clusterErr, flagError("mirror", mirrorErr), flagError("image", imageErr)}
	if path == "" || path == "-" {
		problems = append(problems, hint.Errorf("a bundle is written to a file").Fix("name one, such as bundle.tar"))
	}
	if known := image.Architectures(); !slices.Contains(known, f.arch) {
		problems = append(problems, hint.Errorf("--arch: %.40q is unknown", f.arch).Fix("use one of %s", strings.Join(known, ", ")))
	}
	if err := asUsageError(problems...); err != nil {
		return bundle.CreateOptions{}, err
	}
	// This machine's own name and addresses need not be valid for a node.
	sources.Host = config.Host{Name: "node", IPv4: netip.MustParseAddr("192.0.2.1"), IPv6: netip.MustParseAddr("2001:db8::1")}
	sources.Flags = append(sources.Flags, config.Setting{Field: "firewall", Apply: func(c *config.Cluster) { c.Firewall.AllowFrom = nil }})
	cluster, err := sources.Resolve()
	if err != nil {
		return bundle.CreateOptions{}, err
	}
	images, err := parseImages(append(manifest.Images(cluster), manifest.AddonImages(cluster)...))
	images = append(images, extraImages...)
	return bundle.CreateOptions{Cluster: cluster, Arch: f.arch, Images: images, Mirrors: mirrors, Self: "/proc/self/exe"}, err
}

// parseImages parses image references. Its error lists every invalid one.
func parseImages(names []string) (images []image.Reference, err error) {
	for _, name := range names {
		ref, problem := image.ParseReference(strings.TrimSpace(name))
		images = append(images, ref)
		err = errors.Join(err, problem)
	}
	return images, err
}

func newBundleVerify() *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "verify FILE",
		Short:   "Check every byte of a bundle, and say what it holds",
		Example: "  bootlet bundle verify bundle.tar",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return output.printResult(bundle.Open(cmd.Context(), args[0]))
		},
	}
	output.addTo(cmd)
	return cmd
}
