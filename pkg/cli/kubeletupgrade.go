package cli

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/feature/kubeletadmin"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

type kubeletUpgradeFlags struct {
	kubeletFlags
	upgrade   kubeletadmin.Upgrade
	checksums []string
	bundle    bundleFlag
	dryRun    bool
	output    outputFlag
}

func newKubeletUpgrade() *cobra.Command {
	var f kubeletUpgradeFlags
	cmd := &cobra.Command{
		Use:   "upgrade VERSION",
		Short: "Roll out a kubelet version, node by node",
		Long: "Roll out a kubelet version, node by node. A node on which it fails goes back by itself, and the rollout stops there.\n\n" +
			"--pool gives a pool a version of its own, in the DaemonSet kubelet-pool-POOL. Delete that to return to the cluster's.\n" +
			"--drain and --drain-timeout also apply to later rollouts. With auto, nodes are drained when the minor version changes.\n" +
			"--delete-emptydir-data and --delete-bare-pods apply only to this change.\n" +
			"--bundle needs root on a control-plane node, which serves the bundle's kubelet to the other nodes.\n" +
			"--dry-run -o yaml prints the DaemonSet for a GitOps repository.",
		Example: "  bootlet kubelet upgrade 1.37.2\n  bootlet kubelet upgrade 1.37.2 --pool edge --dry-run -o yaml",
		Args:    cobra.ExactArgs(1),
		RunE:    f.run,
	}
	flags := cmd.Flags()
	addDrainFlag(cmd, &f.upgrade.Drain, "as before, at first auto")
	flags.DurationVar(&f.upgrade.DrainTimeout, "drain-timeout", 0, "how long one node's drain may take (default: as before, at first 10m)")
	flags.StringVar(&f.upgrade.ReleaseURL, "release-url", "",
		"`URL` at which the checksums are looked up (default: $BOOTLET_RELEASE_URL, this node's, or the cluster's)")
	flags.StringSliceVar(&f.checksums, "sha256", nil, "a kubelet's checksum as `ARCH=HEX`, instead of the published one; may be repeated")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check everything, but change nothing")
	f.bundle.addTo(cmd)
	cmd.MarkFlagsMutuallyExclusive("bundle", "release-url")
	f.addRolloutFlags(cmd)
	f.addPoolFlag(cmd)
	f.output.addTo(cmd)
	return cmd
}

func (f *kubeletUpgradeFlags) run(cmd *cobra.Command, args []string) error {
	u := &f.upgrade
	var versionErr, checksumErr error
	u.Pool = f.pool
	u.Version, versionErr = kubeletadmin.ParseVersion(args[0])
	u.Checksums, checksumErr = kubeletadmin.ParseChecksums(f.checksums)
	u.ReleaseURL = strings.TrimSpace(cmp.Or(u.ReleaseURL, os.Getenv(releaseURLVariable)))
	admin, err := f.connect(cmd, versionErr, flagError("sha256", checksumErr), checkOutputHasDryRun(f.output, f.dryRun),
		checkDrainFlag(cmd, u.Drain), checkPositiveDuration(cmd, "drain-timeout"), checkReleaseURL(u.ReleaseURL))
	if err != nil {
		return err
	}
	// Only root on a node can read these settings.
	if settings, err := thisNode().Settings(); err == nil {
		u.ReleaseURL = cmp.Or(u.ReleaseURL, settings.ReleaseURL)
		u.Proxy = settings.Proxy
	}
	if f.bundle != "" {
		if err := f.useBundle(cmd, admin); err != nil {
			return err
		}
	}
	if !f.dryRun {
		return admin.Upgrade(cmd.Context(), *u, f.wait)
	}
	manifest, err := admin.PlanUpgrade(cmd.Context(), *u)
	if err == nil && !f.output.isText() {
		cmd.PrintErr(manifest.Drains())
	}
	return f.output.printResult(manifest, err)
}

// useBundle pins the checksum of the bundle's kubelet. If the upgrade passes its checks, it also copies
// that kubelet to this node's store, from which the other nodes fetch it.
func (f *kubeletUpgradeFlags) useBundle(cmd *cobra.Command, admin kubeletadmin.Admin) error {
	if err := requireRoot(cmd); err != nil {
		return err
	}
	if !thisNode().Servers().Local {
		return hint.Errorf("--bundle: this host serves no kubelets to other nodes").
			Fix("run the command on a control-plane node of a cluster that bootlet has made")
	}
	b, err := f.bundle.open(cmd)
	if err != nil {
		return err
	}
	if err := b.CheckVersion(f.upgrade.Version); err != nil {
		return err
	}
	if given := f.upgrade.Checksums[b.Arch]; given != "" && given != b.KubeletSHA256 {
		return hint.Errorf("--sha256 for %s is not that of the kubelet in bundle %s", b.Arch, b.Path).Fix("leave it out")
	}
	f.upgrade.Checksums[b.Arch] = b.KubeletSHA256
	f.upgrade.Offline = true
	if f.dryRun {
		return nil
	}
	admin.Log = io.Discard // the upgrade itself repeats the warnings
	if _, err := admin.PlanUpgrade(cmd.Context(), f.upgrade); err != nil {
		return err
	}
	return b.StoreKubelet(store.New(thisNode().StateDirs()))
}

// checkOutputHasDryRun refuses -o without --dry-run, so that someone who wants a printout does not start a rollout.
func checkOutputHasDryRun(output outputFlag, dryRun bool) error {
	if !output.isText() && !dryRun {
		return hint.Errorf("-o shows what would change, and only with --dry-run").Fix("add that, or leave out -o")
	}
	return nil
}
