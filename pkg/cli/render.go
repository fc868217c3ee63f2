package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

func newRender() *cobra.Command {
	var flags clusterFlags
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "render",
		Short: "Write a cluster's keys, kubeconfigs and manifests to the asset directory",
		Long: `Write a cluster's keys, kubeconfigs and manifests to the asset directory.

It needs no network and no root, and changes nothing else. Rendering again keeps
the keys and your own manifests. The first node is this machine, unless flags or
the Cluster file give another's name and address.`,
		Example: `  bootlet render --asset-dir assets --config cluster.yaml
  bootlet render --asset-dir assets --node-name cp-1 --node-address 192.0.2.10`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := runRender(cmd, &flags, dryRun)
			if errors.Is(err, fs.ErrPermission) && !cmd.Flags().Changed("asset-dir") {
				return hint.Wrap(err).Fix("the default asset directory is root's: pass --asset-dir with one of your own")
			}
			return err
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would change, and write nothing")
	return cmd
}

// runRender writes the asset directory. In a dry run it lists the files that would change.
func runRender(cmd *cobra.Command, flags *clusterFlags, dryRun bool) error {
	cluster, err := flags.resolve(cmd)
	if err != nil {
		return err
	}
	subject := fmt.Sprintf("cluster %s (Kubernetes %s) for node %s at %s",
		cluster.Name, cluster.KubernetesVersion, cluster.Node.Name, strings.Join(cluster.Node.Addresses, " and "))
	if !dryRun {
		if err := assetdir.Render(cmd.Context(), flags.assetDir, cluster, time.Now()); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "✓ rendered %s in %s\n", subject, flags.assetDir)
		return err
	}
	changes, err := assetdir.Plan(flags.assetDir, cluster, time.Now())
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		changes = []string{"no file would be written"}
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "would render %s in %s\n  %s\n", subject, flags.assetDir, strings.Join(changes, "\n  "))
	return err
}
