package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/image"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func newImage() *cobra.Command { return newParent("image", "Build kubelet images", newImageBuild()) }

type imageFlags struct {
	file, push, tag, releaseURL string
	arches, from                []string
	insecure                    bool
	output                      outputFlag
}

func newImageBuild() *cobra.Command {
	var f imageFlags
	cmd := &cobra.Command{
		Use:   "build VERSION (--file PATH | --push REF)",
		Short: "Build a kubelet image for 'kubectl set image'",
		Long: "Build a kubelet image for 'kubectl set image', with no container engine and without root.\n\n" +
			"The image holds only /usr/local/bin/kubelet, of at most 512 MiB. The same version and binaries always\n" +
			"give the same digest. Several architectures give an index.",
		Example: "  bootlet image build " + versions.DefaultVersion() + " --arch amd64,arm64 --push registry.example.com/kubelet",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			release, err := versions.ForVersion(args[0])
			if err := asUsageError(err, f.check(cmd)); err != nil {
				return err
			}
			name, err := image.ParseName(cmp.Or(f.push, f.tag), release.Kubernetes)
			if err != nil {
				return usageError{err}
			}
			return f.output.printResult(f.build(cmd.Context(), newReporter(cmd), release.Kubernetes, name))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.file, "file", "", "write an archive for 'ctr images import' or 'docker load' to `PATH`")
	flags.StringVar(&f.push, "push", "", "push to `REF`, with Docker's credentials; the tag is vVERSION unless given")
	flags.StringVar(&f.tag, "tag", "localhost/kubelet", "the image's name in the archive, as `REF`; the tag is vVERSION unless given")
	flags.StringSliceVar(&f.arches, "arch", nil,
		"any of "+strings.Join(image.Architectures(), ", ")+" (default: that of --from, or this machine's)")
	flags.StringArrayVar(&f.from, "from", nil, "use this `BINARY` and download nothing; give it once for each architecture")
	flags.StringVar(&f.releaseURL, "release-url", "",
		"`URL` of Kubernetes' binaries (default: $BOOTLET_RELEASE_URL, or "+versions.DefaultReleaseURL+")")
	flags.BoolVar(&f.insecure, "insecure", false, "allow plain HTTP to the registry")
	cmd.MarkFlagsOneRequired("file", "push")
	for _, pair := range [][]string{{"file", "push"}, {"tag", "push"}, {"file", "insecure"}, {"from", "release-url"}} {
		cmd.MarkFlagsMutuallyExclusive(pair...)
	}
	f.output.addTo(cmd)
	return cmd
}

// check returns every mistake in the flags.
func (f *imageFlags) check(cmd *cobra.Command) error {
	var problems []error
	// An unset variable in a script must not choose another source or destination.
	empty := map[string]bool{
		"file": f.file == "", "push": f.push == "", "release-url": f.releaseURL == "",
		"arch": len(f.arches) == 0, "from": slices.Contains(f.from, ""),
	}
	for _, flag := range slices.Sorted(maps.Keys(empty)) {
		if empty[flag] && cmd.Flags().Changed(flag) {
			problems = append(problems, hint.Errorf("--%s is empty", flag).Fix("give it a value"))
		}
	}
	if f.file == "-" {
		problems = append(problems, hint.Errorf("--file cannot be standard output, which carries the digest").Fix("name a file"))
	}
	for _, arch := range f.arches {
		if known := image.Architectures(); !slices.Contains(known, arch) {
			problems = append(problems, hint.Errorf("--arch: %q is unknown", arch).Fix("use %s", strings.Join(known, ", ")))
		}
	}
	return errors.Join(append(problems, image.CheckDestination(f.file, f.from))...)
}

// build gets the kubelet binaries, builds the image, and pushes it or writes it to a file.
func (f *imageFlags) build(ctx context.Context, steps *ui.Reporter, version string, name image.Name) (_ builtImage, err error) {
	kubelets := image.Kubelets{}
	defer kubelets.Close()
	if len(f.from) > 0 {
		err = f.addLocalKubelets(kubelets)
	} else {
		err = f.downloadKubelets(ctx, steps, version, kubelets)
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

// addLocalKubelets adds the binaries of --from to kubelets, and checks that they match --arch.
func (f *imageFlags) addLocalKubelets(kubelets image.Kubelets) error {
	allowed := f.arches
	if len(allowed) == 0 {
		allowed = image.Architectures()
	}
	for _, path := range f.from {
		if err := kubelets.AddFile(path, allowed); err != nil {
			return err
		}
	}
	for _, arch := range f.arches {
		if _, ok := kubelets[arch]; !ok {
			return hint.Errorf("--arch names %s, but no --from is built for it", arch).Fix("give --from once for each architecture")
		}
	}
	return nil
}

// downloadKubelets adds the released binary of each --arch to kubelets, or else that of this machine's architecture.
func (f *imageFlags) downloadKubelets(ctx context.Context, steps *ui.Reporter, version string, kubelets image.Kubelets) error {
	arches := slices.Compact(slices.Sorted(slices.Values(f.arches)))
	if len(arches) == 0 {
		arches = []string{runtime.GOARCH}
	}
	releaseURL := cmp.Or(f.releaseURL, os.Getenv(releaseURLVariable), versions.DefaultReleaseURL)
	var tasks []ui.Task
	for _, arch := range arches {
		tasks = append(tasks, ui.Do("Download kubelet "+version+" for "+arch, func(ctx context.Context, step *ui.Step) error {
			progress := func(done, total int64) { step.SetActivity(fmt.Sprintf("%d of %d MiB", done>>20, max(done, total)>>20)) }
			return kubelets.Download(ctx, download.Downloader{Progress: progress}, releaseURL, version, arch)
		}))
	}
	return steps.Run(ctx, tasks...)
}

// builtImage is what 'bootlet image build' prints.
type builtImage struct {
	Reference string `json:"reference"`
	Digest    string `json:"digest"`
	File      string `json:"file,omitempty"`
	// Kubelets has the SHA-256 of each architecture's binary, which a host's allowlist may need.
	Kubelets map[string]string `json:"kubelets"`
	SetImage string            `json:"setImage"`
}

// describeImage returns an image's names and checksums, with the kubectl command that rolls it out.
func describeImage(name image.Name, digest, file string, kubelets image.Kubelets) builtImage {
	b := builtImage{Reference: name.String() + "@" + digest, Digest: digest, File: file, Kubelets: map[string]string{}}
	for arch, kubelet := range kubelets {
		b.Kubelets[arch] = kubelet.SHA256
	}
	reference := b.Reference
	if file != "" {
		// An imported image is known only by its tag. Given a digest, a node would try to pull it.
		reference = name.String()
	}
	b.SetImage = fmt.Sprintf("kubectl -n %s set image daemonset/%s kubelet=%s", names.Namespace, names.Kubelet, reference)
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
