package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func newImage() *cobra.Command {
	cmd := &cobra.Command{Use: "image", Short: "Make kubelet images"}
	cmd.AddCommand(newImageBuild())
	return cmd
}

type imageFlags struct {
	file, push, tag, releaseURL string
	arches, from                []string
	insecure                    bool
}

func newImageBuild() *cobra.Command {
	var f imageFlags
	var output format
	cmd := &cobra.Command{
		Use:   "build VERSION (--file PATH | --push REF)",
		Short: "Build a kubelet image for 'kubectl set image'",
		Long: "Build a kubelet image for 'kubectl set image', with no container engine and without root.\n\n" +
			"The image holds only /usr/local/bin/kubelet, of at most 512 MiB. The same version and binaries always\n" +
			"give the same digest. Several architectures give an index.",
		Example: "  bootlet image build " + versions.DefaultVersion() + " --arch amd64,arm64 --push registry.example.com/kubelet",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			versions, err := versions.ForVersion(args[0])
			if err = errors.Join(err, f.check(cmd)); err != nil {
				return usageError{err}
			}
			name, err := image.ParseName(cmp.Or(f.push, f.tag), versions.Kubernetes)
			if err != nil {
				return usageError{err}
			}
			built, err := f.build(cmd.Context(), ui.NewReporter(cmd.ErrOrStderr()), versions.Kubernetes, name)
			if err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), built)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.file, "file", "", "write an archive for 'ctr images import' or 'docker load' to `PATH`")
	flags.StringVar(&f.push, "push", "", "push to `REF`, with Docker's credentials; the tag is vVERSION unless given")
	flags.StringVar(&f.tag, "tag", "localhost/kubelet", "the image's name in the archive, as `REF`; the tag is vVERSION unless given")
	flags.StringSliceVar(&f.arches, "arch", nil, "any of "+strings.Join(image.Architectures(), ", ")+" (default: that of --from, or this machine's)")
	flags.StringArrayVar(&f.from, "from", nil, "use this `BINARY` and download nothing; give it once for each architecture")
	flags.StringVar(&f.releaseURL, "release-url", "", "`URL` of Kubernetes' binaries (default: $BOOTLET_RELEASE_URL, or "+versions.DefaultReleaseURL+")")
	flags.BoolVar(&f.insecure, "insecure", false, "allow plain HTTP to the registry")
	cmd.MarkFlagsOneRequired("file", "push")
	for _, pair := range [][]string{{"file", "push"}, {"tag", "push"}, {"file", "insecure"}, {"from", "release-url"}} {
		cmd.MarkFlagsMutuallyExclusive(pair...)
	}
	output.addTo(cmd)
	return cmd
}

func (f *imageFlags) check(cmd *cobra.Command) error {
	var problems []error
	// An unset variable in a script must not choose another source or destination.
	for flag, empty := range map[string]bool{
		"file": f.file == "", "push": f.push == "", "release-url": f.releaseURL == "", "arch": len(f.arches) == 0, "from": slices.Contains(f.from, ""),
	} {
		if empty && cmd.Flags().Changed(flag) {
			problems = append(problems, fmt.Errorf("--%s is empty\ngive it a value", flag))
		}
	}
	slices.SortFunc(problems, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	if f.file == "-" {
		problems = append(problems, errors.New("--file cannot be standard output, which carries the digest\nname a file"))
	}
	for _, arch := range f.arches {
		if !slices.Contains(image.Architectures(), arch) {
			problems = append(problems, fmt.Errorf("--arch: %q is unknown\nuse %s", arch, strings.Join(image.Architectures(), ", ")))
		}
	}
	return errors.Join(append(problems, image.CheckDestination(f.file, f.from))...)
}

func (f *imageFlags) build(ctx context.Context, steps *ui.Reporter, version string, name image.Name) (builtImage, error) {
	kubelets := image.Kubelets{}
	defer kubelets.Close()
	var err error
	if len(f.from) > 0 {
		err = f.addFiles(kubelets)
	} else {
		err = f.download(ctx, steps, version, kubelets)
	}
	if err != nil {
		return builtImage{}, err
	}
	built, err := image.Build(version, kubelets)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return builtImage{}, err
	}
	if f.push != "" {
		err = steps.Step("Push "+name.String(), func(*ui.Step) error { return built.Push(ctx, name, f.insecure) })
	} else {
		err = steps.Step("Write "+f.file, func(*ui.Step) error { return built.WriteFile(f.file, name) })
	}
	return describeImage(name, built.Digest(), f.file, kubelets), err
}

func (f *imageFlags) addFiles(kubelets image.Kubelets) error {
	wanted := f.arches
	if len(wanted) == 0 {
		wanted = image.Architectures()
	}
	for _, path := range f.from {
		if err := kubelets.AddFile(path, wanted); err != nil {
			return err
		}
	}
	for _, arch := range f.arches {
		if _, ok := kubelets[arch]; !ok {
			return fmt.Errorf("--arch names %s, but no --from is built for it\ngive --from once for each architecture", arch)
		}
	}
	return nil
}

func (f *imageFlags) download(ctx context.Context, steps *ui.Reporter, version string, kubelets image.Kubelets) error {
	arches := slices.Compact(slices.Sorted(slices.Values(f.arches)))
	if len(arches) == 0 {
		arches = []string{runtime.GOARCH}
	}
	releaseURL := cmp.Or(f.releaseURL, os.Getenv("BOOTLET_RELEASE_URL"), versions.DefaultReleaseURL)
	for _, arch := range arches {
		if err := steps.Step("Download kubelet "+version+" for "+arch, func(step *ui.Step) error {
			note := func(done, total int64) { step.Show(fmt.Sprintf("%d of %d MiB", done>>20, max(done, total)>>20)) }
			return kubelets.Download(ctx, download.Downloader{Progress: note}, releaseURL, version, arch)
		}); err != nil {
			return err
		}
	}
	return nil
}

type builtImage struct {
	Reference string `json:"reference"`
	Digest    string `json:"digest"`
	File      string `json:"file,omitempty"`
	// Kubelets has each architecture's SHA-256, as a host's checksums would list it.
	Kubelets map[string]string `json:"kubelets"`
	SetImage string            `json:"setImage"`
}

func describeImage(name image.Name, digest, file string, kubelets image.Kubelets) builtImage {
	b := builtImage{Reference: name.String() + "@" + digest, Digest: digest, File: file, Kubelets: map[string]string{}}
	for arch, kubelet := range kubelets {
		b.Kubelets[arch] = kubelet.SHA256
	}
	use := b.Reference
	if file != "" {
		// An imported image is known only by its tag. Asked for by digest, a node would try to pull it.
		use = name.String()
	}
	b.SetImage = fmt.Sprintf("kubectl -n %s set image daemonset/%s kubelet=%s", names.Namespace, names.Kubelet, use)
	return b
}

func (b builtImage) WriteText(out io.Writer) error {
	next := "To roll it out:"
	if b.File != "" {
		next = fmt.Sprintf("Load %s on every node with 'ctr -n k8s.io images import'. Then, to roll it out:", b.File)
	}
	_, err := fmt.Fprintf(out, "%s\n\n%s\n  %s\n", b.Reference, next, b.SetImage)
	return err
}
