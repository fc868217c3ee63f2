package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/feature/kubeletadmin"
)

// useBundle pins the bundle's kubelet, and gives it to this node's depot once the upgrade has passed its checks.
func (f kubeletUpgradeFlags) useBundle(cmd *cobra.Command, admin kubeletadmin.Admin, upgrade *kubeletadmin.Upgrade) error {
	if err := requireRoot(cmd); err != nil {
		return err
	}
	if !thisNode().Servers().Local {
		return errors.New("--bundle: this host hands no kubelets to other nodes\nrun the command on a control-plane node of a cluster that bootlet has made")
	}
	b, err := f.bundle.open(cmd)
	if err != nil {
		return err
	}
	if err := b.CheckVersion(upgrade.Version); err != nil {
		return err
	}
	if given := upgrade.Checksums[b.Arch]; given != "" && given != b.KubeletSHA256 {
		return fmt.Errorf("--sha256 for %s is not that of the kubelet in bundle %s\nleave it out", b.Arch, b.Path)
	}
	upgrade.Checksums[b.Arch], upgrade.Offline = b.KubeletSHA256, true
	if f.dryRun {
		return nil
	}
	admin.Log = io.Discard // the upgrade itself repeats the warnings
	if _, err := admin.PlanUpgrade(cmd.Context(), *upgrade); err != nil {
		return err
	}
	return b.StoreKubelet(store.New(thisNode().StateDirs()))
}
