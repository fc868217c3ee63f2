package cli

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
)

type upgradeFlags struct {
	startFlags
	config, bootletURL   string
	via, bundles, builds []string
	drain                drain.Rule
}

func newUpgrade() *cobra.Command {
	var f upgradeFlags
	cmd := &cobra.Command{
		Use:   "upgrade [VERSION]",
		Short: "Move the cluster to another Kubernetes version, other settings, or another bootlet",
		Long: "Move the cluster to another Kubernetes version, other settings, or another bootlet.\n\n" +
			"It makes an Operation, which the controller carries out, and follows it. Ending the command does not end that.\n" +
			"--drain, --delete-emptydir-data and --delete-bare-pods hold for this upgrade alone.",
		Example: `  bootlet upgrade 1.37.2 --dry-run
  bootlet upgrade --config cluster.yaml
  bootlet upgrade 1.37.2 --bundle 1.36.8.bundle --bundle 1.37.2.bundle
  bootlet upgrade --bootlet ./bootlet`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkDrainFlag(cmd, f.drain.When); err != nil {
				return usageError{err}
			}
			switch kubernetes := len(args) > 0 || f.config != "" || len(f.bundles) > 0; {
			case kubernetes == (len(f.builds) > 0):
				return usageError{errors.New("give a version or --config; or else --bootlet alone")}
			case f.bootletURL != "" && len(f.builds) != 1:
				return usageError{errors.New("--bootlet-url goes with one --bootlet")}
			case kubernetes:
				return f.upgradeCluster(cmd, args)
			case f.drain != drain.Rule{}:
				return usageError{errors.New("--bootlet drains no node\nleave out --drain, --delete-emptydir-data and --delete-bare-pods")}
			}
			return f.upgradeBootlet(cmd)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "Cluster `file` with the settings to move to")
	flags.StringSliceVar(&f.via, "via", nil, "`versions` of the minors on the way (default one that bootlet knows)")
	flags.StringArrayVar(&f.bundles, "bundle", nil, "bundle `file` of a version on the way, on a control-plane node; may be repeated")
	flags.StringArrayVar(&f.builds, "bootlet", nil, "`file` of a new bootlet, on a control-plane node; one for each architecture")
	flags.StringVar(&f.bootletURL, "bootlet-url", "", "`URL` at which the nodes fetch that same file, instead of from this node")
	addDrainFlag(cmd, &f.drain.When, "as in ConfigMap bootlet-rollout")
	addAllowFlags(cmd, &f.drain.Allow)
	f.addTo(cmd)
	return cmd
}

func (f *upgradeFlags) upgradeCluster(cmd *cobra.Command, args []string) (err error) {
	u := v1alpha1.Upgrade{Via: f.via, Rule: f.drain}
	if len(args) > 0 {
		if _, err := versions.ForVersion(args[0]); err != nil && strings.Count(args[0], ".") < 2 {
			return usageError{err}
		} else if err != nil {
			return err
		}
		u.Version = strings.TrimPrefix(args[0], "v")
	}
	if u.Version == "" && len(f.bundles) > 0 {
		return usageError{errors.New("--bundle needs the version to upgrade to")}
	}
	if f.config != "" {
		if u.Config, err = upgrade.ReadFile(f.config); err != nil {
			return err
		}
		if err := f.checkFiles(u); err != nil {
			return err
		}
	}
	var bundles []*bundle.Bundle
	for _, path := range f.bundles {
		if err := requireControlPlane(cmd); err != nil {
			return err
		}
		opened, err := bundle.Open(cmd.Context(), path)
		if err != nil {
			return err
		}
		bundles = append(bundles, opened)
		u.Bundles = append(u.Bundles, v1alpha1.Binary{Version: opened.KubernetesVersion, Arch: opened.Arch, SHA256: opened.Digest})
		u.Kubelets = append(u.Kubelets, v1alpha1.Binary{Version: opened.KubernetesVersion, Arch: opened.Arch, SHA256: opened.KubeletSHA256})
	}
	for _, b := range u.Bundles {
		if b.Version != u.Version && !slices.Contains(u.Via, b.Version) {
			u.Via = append(u.Via, b.Version)
		}
	}
	return f.start(cmd, "upgrade", v1alpha1.Job{Upgrade: &u}, func() (err error) {
		for _, opened := range bundles {
			err = errors.Join(err, opened.Offer(thisNode()))
		}
		return err
	})
}

// checkFiles refuses new flags that name a missing file, if this host is one of that cluster's control-plane nodes.
func (f *upgradeFlags) checkFiles(u v1alpha1.Upgrade) error {
	own, notControlPlane := thisNode().Cluster()
	admin, noKubeconfig := f.api.restConfig()
	goal, refused := operation.Goal(u, own)
	if cmp.Or(notControlPlane, noKubeconfig, refused) != nil {
		return nil //nolint:nilerr // the plan reports those that matter
	}
	if same, _ := status.SameCluster(thisNode(), admin); !same {
		return nil
	}
	return assetdir.CheckFiles(goal, func(string) bool { return false })
}

func (f *upgradeFlags) upgradeBootlet(cmd *cobra.Command) error {
	var job v1alpha1.Bootlet
	contents := map[string][]byte{}
	for _, path := range f.builds {
		if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > store.MaxSize) {
			return fmt.Errorf("%s is not a plain file of at most %d MiB\ngive a build of bootlet", path, store.MaxSize>>20)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		build := v1alpha1.Binary{Arch: archOf(content), SHA256: fmt.Sprintf("%x", sha256.Sum256(content)), URL: f.bootletURL}
		job.Builds, contents[build.SHA256] = append(job.Builds, build), content
	}
	return f.start(cmd, "bootlet", v1alpha1.Job{Bootlet: &job}, func() error {
		if f.bootletURL != "" {
			return nil
		}
		err := requireControlPlane(cmd)
		for sha, content := range contents {
			if err == nil {
				binaries := store.New(thisNode().StateDirs())
				_, err = binaries.Add(bytes.NewReader(content), sha)
				err = cmp.Or(err, binaries.Hold(sha))
			}
		}
		return err
	})
}

// archOf takes a file that does not say for one of this machine's. A node's trial finds out what it is.
func archOf(program []byte) string {
	if build, err := buildinfo.Read(bytes.NewReader(program)); err == nil {
		for _, setting := range build.Settings {
			if setting.Key == "GOARCH" {
				return setting.Value
			}
		}
	}
	return runtime.GOARCH
}

// requireControlPlane is for commands that leave a file where the other nodes fetch it.
func requireControlPlane(cmd *cobra.Command) error {
	if err := requireRoot(cmd); err != nil {
		return err
	}
	_, err := thisNode().Cluster()
	return err
}
