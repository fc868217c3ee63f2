package cli

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/feature/kubeletadmin"
)

type kubeletUpgradeFlags struct {
	kubeletFlags
	upgrade   kubeletadmin.Upgrade
	checksums []string
	bundle    bundleFlag
	dryRun    bool
	output    format
}

func newKubeletUpgrade() *cobra.Command {
	var flags kubeletUpgradeFlags
	cmd := &cobra.Command{
		Use:   "upgrade VERSION",
		Short: "Roll out a kubelet version, node by node",
		Long: "Roll out a kubelet version, node by node. A node on which it fails goes back by itself, and the rollout stops there.\n\n" +
			"--pool gives a pool a version of its own, in the DaemonSet kubelet-pool-POOL. Delete that to return to the cluster's.\n" +
			"--drain and --drain-timeout stay in force for later rollouts. With auto, nodes are drained for a change of minor.\n" +
			"--delete-emptydir-data and --delete-bare-pods hold for this change alone.\n" +
			"--bundle needs root on a control-plane node, which hands the bundle's kubelet to the other nodes.\n" +
			"--dry-run -o yaml prints the DaemonSet for a GitOps repository.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	addDrainFlag(cmd, &flags.upgrade.Drain, "as before, at first auto")
	addAllowFlags(cmd, &flags.allow)
	cmd.Flags().DurationVar(&flags.upgrade.DrainTimeout, "drain-timeout", 0, "how long one node's drain may take (default: as before, at first 10m)")
	cmd.Flags().StringVar(&flags.upgrade.ReleaseURL, "release-url", "", "`URL` at which the checksums are looked up (default: $BOOTLET_RELEASE_URL, this node's, or the cluster's)")
	cmd.Flags().StringSliceVar(&flags.checksums, "sha256", nil, "a kubelet's checksum as `ARCH=HEX`, instead of the published one; may be repeated")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "check everything, but change nothing")
	flags.bundle.addTo(cmd)
	cmd.MarkFlagsMutuallyExclusive("bundle", "release-url")
	flags.addTo(cmd)
	flags.addPool(cmd)
	flags.addWait(cmd)
	flags.output.addTo(cmd)
	return cmd
}

func (f kubeletUpgradeFlags) run(cmd *cobra.Command, version string) error {
	upgrade, problems := f.parse(cmd, version)
	admin, err := f.admin(cmd, problems...)
	if err != nil {
		return err
	}
	// Off a node, and for all but root, there are no settings to read.
	if settings, err := thisNode().Settings(); err == nil {
		upgrade.ReleaseURL, upgrade.Proxy = cmp.Or(upgrade.ReleaseURL, settings.ReleaseURL), settings.Proxy
	}
	if f.bundle != "" {
		if err := f.useBundle(cmd, admin, &upgrade); err != nil {
			return err
		}
	}
	if !f.dryRun {
		return admin.Upgrade(cmd.Context(), upgrade, f.wait)
	}
	manifest, err := admin.PlanUpgrade(cmd.Context(), upgrade)
	if err != nil {
		return err
	}
	if f.output != "text" {
		cmd.PrintErr(manifest.Drains())
	}
	return f.output.print(cmd.OutOrStdout(), manifest)
}

func (f kubeletUpgradeFlags) parse(cmd *cobra.Command, version string) (kubeletadmin.Upgrade, []error) {
	upgrade := f.upgrade
	var versionErr, checksumErr error
	upgrade.Pool = f.pool
	upgrade.Version, versionErr = kubeletadmin.ParseVersion(version)
	upgrade.Checksums, checksumErr = kubeletadmin.ParseChecksums(f.checksums)
	problems := []error{versionErr, ofFlag("sha256", checksumErr), needsDryRun(f.output, f.dryRun)}
	problems = append(problems, checkDrainFlag(cmd, upgrade.Drain))
	if cmd.Flags().Changed("drain-timeout") && upgrade.DrainTimeout <= 0 {
		problems = append(problems, errors.New("--drain-timeout must be more than 0s"))
	}
	upgrade.ReleaseURL = strings.TrimSpace(cmp.Or(upgrade.ReleaseURL, os.Getenv("BOOTLET_RELEASE_URL")))
	if u, err := url.Parse(upgrade.ReleaseURL); upgrade.ReleaseURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		problems = append(problems, errors.New("--release-url or $BOOTLET_RELEASE_URL is not a usable URL\nwrite it like https://host/path"))
	}
	return upgrade, problems
}

// needsDryRun keeps someone who wanted a printout from starting a rollout.
func needsDryRun(output format, dryRun bool) error {
	if output != "text" && !dryRun {
		return errors.New("-o shows what would change, and only with --dry-run\nadd that, or leave out -o")
	}
	return nil
}

func newKubeletRollback() *cobra.Command {
	var flags kubeletFlags
	cmd := &cobra.Command{
		Use:   "rollback",
		Short: "Go back to the kubelet and flags before the last change",
		Long: "Go back to the kubelet and flags before the last change. Config is reverted with 'bootlet kubelet config'.\n\n" +
			"As with 'kubectl rollout undo', a second rollback undoes the first.\n" +
			"To follow one that was interrupted, use 'bootlet kubelet status --wait'.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			admin, err := flags.admin(cmd)
			if err != nil {
				return err
			}
			return admin.Rollback(cmd.Context(), flags.pool, flags.wait)
		},
	}
	flags.addTo(cmd)
	flags.addPool(cmd)
	flags.addWait(cmd)
	addAllowFlags(cmd, &flags.allow)
	return cmd
}

func newKubeletPurge() *cobra.Command {
	var flags kubeletFlags
	var undo bool
	cmd := &cobra.Command{
		Use:   "purge VERSION",
		Short: "Bar a kubelet version, so that no node falls back to it",
		Long: "Bar a kubelet version, so that no node falls back to it. Each node drops it and deletes its binary.\n\n" +
			"It is refused while a living node runs that version, or a DaemonSet wants it.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			version, err := kubeletadmin.ParseVersion(args[0])
			admin, err := flags.admin(cmd, err)
			switch {
			case err != nil:
				return err
			case undo:
				return admin.Unpurge(cmd.Context(), version)
			}
			return admin.Purge(cmd.Context(), version, flags.wait)
		},
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "allow the version again")
	flags.addTo(cmd)
	flags.addWait(cmd)
	return cmd
}
