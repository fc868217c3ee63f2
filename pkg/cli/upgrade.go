package cli

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/artifact/allowlist"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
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
			"It creates an Operation, which the controller runs, and waits for it. The Operation continues if the command ends.\n" +
			"--drain, --delete-emptydir-data and --delete-bare-pods apply only to this upgrade.",
		Example: `  bootlet upgrade 1.37.2 --dry-run
  bootlet upgrade 1.37.2 --hold
  bootlet upgrade --config cluster.yaml
  bootlet upgrade 1.37.2 --bundle 1.36.8.bundle --bundle 1.37.2.bundle
  bootlet upgrade --bootlet ./bootlet`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkDrainFlag(cmd, f.drain.When); err != nil {
				return usageError{err}
			}
			switch upgradesCluster := len(args) > 0 || f.config != "" || len(f.bundles) > 0; {
			case upgradesCluster == (len(f.builds) > 0):
				return usageError{errors.New("give a version or --config; or else --bootlet alone")}
			case f.bootletURL != "" && len(f.builds) != 1:
				return usageError{errors.New("--bootlet-url goes with one --bootlet")}
			case upgradesCluster:
				return f.upgradeCluster(cmd, args)
			case f.hold:
				return usageError{errors.New("--hold goes with a version or --config")}
			case f.drain != drain.Rule{}:
				return usageError{hint.Errorf("--bootlet drains no node").Fix("leave out --drain, --delete-emptydir-data and --delete-bare-pods")}
			}
			return f.upgradeBootlet(cmd)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "Cluster `file` with the settings to move to")
	flags.StringSliceVar(&f.via, "via", nil, "`versions` of the intermediate minors (default one that bootlet knows)")
	flags.StringArrayVar(&f.bundles, "bundle", nil, "bundle `file` of a version to install, on a control-plane node; may be repeated")
	flags.StringArrayVar(&f.builds, "bootlet", nil, "`file` of a new bootlet, on a control-plane node; one for each architecture")
	flags.StringVar(&f.bootletURL, "bootlet-url", "", "`URL` at which the nodes fetch that same file, instead of from this node")
	addDrainFlag(cmd, &f.drain.When, "as in ConfigMap bootlet-rollout")
	addDrainAllowFlags(cmd, &f.drain.Allow)
	flags.BoolVar(&f.hold, "hold", false, "pause before the step from which there is no way back, such as a minor upgrade's second half")
	f.addTo(cmd)
	return cmd
}

// upgradeCluster starts the Operation that changes the Kubernetes version or the settings. This node serves the bundles to the others.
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
		if u.Config, err = readClusterFields(f.config); err != nil {
			return err
		}
		if err := f.checkReferencedFiles(u); err != nil {
			return err
		}
	}
	var bundles []*bundle.Bundle
	for _, path := range f.bundles {
		if _, err := controlPlaneCluster(cmd); err != nil {
			return err
		}
		b, err := bundle.Open(cmd.Context(), path)
		if err != nil {
			return err
		}
		bundles = append(bundles, b)
		u.Bundles = append(u.Bundles, v1alpha1.Binary{Version: b.KubernetesVersion, Arch: b.Arch, SHA256: b.Digest})
		u.Kubelets = append(u.Kubelets, v1alpha1.Binary{Version: b.KubernetesVersion, Arch: b.Arch, SHA256: b.KubeletSHA256})
		if b.KubernetesVersion != u.Version && !slices.Contains(u.Via, b.KubernetesVersion) {
			u.Via = append(u.Via, b.KubernetesVersion)
		}
	}
	return f.startOperation(cmd, "upgrade", v1alpha1.Job{Upgrade: &u}, func() (err error) {
		for _, b := range bundles {
			err = errors.Join(err, b.StoreForPeers(thisNode()))
		}
		return err
	})
}

// checkReferencedFiles refuses new settings that name a missing file. It can check only on one of that cluster's control-plane nodes.
func (f *upgradeFlags) checkReferencedFiles(u v1alpha1.Upgrade) error {
	current, clusterErr := thisNode().Cluster()
	config, kubeconfigErr := f.kubeconfig.restConfig()
	goal, goalErr := operation.TargetSettings(u, current)
	if cmp.Or(clusterErr, kubeconfigErr, goalErr) != nil {
		return nil //nolint:nilerr // the plan reports the errors that matter
	}
	if same, _ := status.SameCluster(thisNode(), config); !same {
		return nil
	}
	return assetdir.CheckFiles(goal, func(string) bool { return false })
}

// upgradeBootlet starts the Operation that replaces bootlet on every node. Without --bootlet-url, this node serves the builds.
func (f *upgradeFlags) upgradeBootlet(cmd *cobra.Command) error {
	var job v1alpha1.Bootlet
	contents := map[string][]byte{}
	for _, path := range f.builds {
		if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > store.MaxSize) {
			return hint.Errorf("%s is not a plain file of at most %d MiB", path, store.MaxSize>>20).Fix("give a build of bootlet")
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		// A file that is not ELF is assumed to be for this machine. The trial on a node shows whether it runs.
		arch, _ := allowlist.Arch(bytes.NewReader(content))
		build := v1alpha1.Binary{Arch: cmp.Or(arch, runtime.GOARCH), SHA256: fmt.Sprintf("%x", sha256.Sum256(content)), URL: f.bootletURL}
		job.Builds = append(job.Builds, build)
		contents[build.SHA256] = content
	}
	return f.startOperation(cmd, "bootlet", v1alpha1.Job{Bootlet: &job}, func() error {
		if f.bootletURL != "" {
			return nil
		}
		if _, err := controlPlaneCluster(cmd); err != nil {
			return err
		}
		binaries := store.New(thisNode().StateDirs())
		for sha, content := range contents {
			_, err := binaries.Add(bytes.NewReader(content), sha)
			if err = cmp.Or(err, binaries.Hold(sha)); err != nil {
				return err
			}
		}
		return nil
	})
}

// readClusterFields reads a Cluster file as `up` does, and returns the fields that it gives, for upgrade.Reconfigure.
func readClusterFields(path string) (json.RawMessage, error) {
	cluster, named, err := config.LoadNamed(path)
	if err != nil {
		return nil, err
	}
	return upgrade.FileFor(cluster, named)
}
