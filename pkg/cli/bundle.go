package cli

import (
	"errors"
	"fmt"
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
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func newBundle() *cobra.Command {
	cmd := &cobra.Command{Use: "bundle", Short: "Make and check the one file that hosts with no outside network need"}
	cmd.AddCommand(newBundleCreate(), newBundleVerify())
	return cmd
}

type bundleCreateFlags struct {
	cluster         clusterFlags
	arch            string
	images, mirrors []string
	output          format
}

func newBundleCreate() *cobra.Command {
	var f bundleCreateFlags
	cmd := &cobra.Command{
		Use:   "create FILE",
		Short: "Write every binary and image of a version and an architecture to one file",
		Long: "Write every binary and image of a version and an architecture to one file, of at most 64 GiB.\n\n" +
			"It needs no root and no container engine. Registries are asked with Docker's credentials.\n" +
			"A bundle of this machine's architecture also holds bootlet: 'tar -xf FILE bootlet' takes it out.",
		Example: "  bootlet bundle create bundle.tar --kubernetes-version " + versions.DefaultVersion() + " --image busybox:1.37",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			recipe, err := f.recipe(cmd, args[0])
			if err != nil {
				return err
			}
			b, err := bundle.Create(cmd.Context(), ui.NewReporter(cmd.ErrOrStderr()), args[0], recipe)
			if err != nil {
				return err
			}
			return f.output.print(cmd.OutOrStdout(), b)
		},
	}
	flags := cmd.Flags()
	// Of the flags that describe a cluster, only these bear on what it downloads.
	all := &cobra.Command{}
	f.cluster.addTo(all)
	for _, name := range []string{"config", "disable", "kubernetes-version", "image-repository", "release-url", "cni-release-url"} {
		flags.AddFlag(all.Flag(name))
	}
	flags.StringVar(&f.arch, "arch", runtime.GOARCH, "one of "+strings.Join(image.Architectures(), ", "))
	_ = cmd.RegisterFlagCompletionFunc("arch", cobra.FixedCompletions(image.Architectures(), cobra.ShellCompDirectiveNoFileComp))
	flags.StringSliceVar(&f.images, "image", nil, "one more `image`, by tag or digest; may be repeated")
	flags.StringArrayVar(&f.mirrors, "mirror", nil, "fetch images from `[REGISTRY=]URL`, and keep their names; http:// allows plain HTTP; may be repeated")
	f.output.addTo(cmd)
	return cmd
}

func (f *bundleCreateFlags) recipe(cmd *cobra.Command, path string) (r bundle.Recipe, err error) {
	given, givenErr := f.cluster.given(cmd)
	mirrors, mirrorErr := image.ParseMirrors(f.mirrors)
	extra, imageErr := parseImages(f.images)
	usage := []error{givenErr, ofFlag("mirror", mirrorErr), ofFlag("image", imageErr)}
	if path == "" || path == "-" {
		usage = append(usage, errors.New("a bundle is written to a file\nname one, such as bundle.tar"))
	}
	if !slices.Contains(image.Architectures(), f.arch) {
		usage = append(usage, fmt.Errorf("--arch: %.40q is unknown\nuse one of %s", f.arch, strings.Join(image.Architectures(), ", ")))
	}
	if err := errors.Join(usage...); err != nil {
		return r, usageError{err}
	}
	// This machine need not be fit for a node.
	anyHost := config.Host{Name: "node", IPv4: netip.MustParseAddr("192.0.2.1"), IPv6: netip.MustParseAddr("2001:db8::1")}
	cluster, err := config.Sources{Host: anyHost, Environment: f.cluster.environment, File: f.cluster.file, Flags: given}.Resolve()
	if err != nil {
		return r, err
	}
	own, err := parseImages(manifest.Images(cluster))
	return bundle.Recipe{Cluster: cluster, Arch: f.arch, Images: append(own, extra...), Mirrors: mirrors, Self: "/proc/self/exe"}, err
}

func parseImages(names []string) (images []image.Reference, err error) {
	for _, name := range names {
		ref, problem := image.ParseReference(strings.TrimSpace(name))
		images, err = append(images, ref), errors.Join(err, problem)
	}
	return images, err
}

func newBundleVerify() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check every byte of a bundle, and say what it holds",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			b, err := bundle.Open(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), b)
		},
	}
	output.addTo(cmd)
	return cmd
}
