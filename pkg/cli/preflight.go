//go:build linux

package cli

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
)

func newPreflight() *cobra.Command {
	var flags clusterFlags
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "preflight",
		Short:   "Check whether this host can run the cluster",
		Long:    "Preflight runs the checks that up begins with, and changes nothing. It exits 1 if any of them fails.",
		Example: "  bootlet preflight --config cluster.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := flags.resolve(cmd)
			if err := cmp.Or(err, requireRoot(cmd)); err != nil {
				return err
			}
			report := preflight.Run(cmd.Context(), thisNode(), cluster, preflight.ControlPlane, caToCheck(flags.assetDir))
			if err := output.print(report); err != nil {
				return err
			}
			if report.Err() != nil {
				return errors.New("this host cannot run the cluster yet: each failure is listed with its fix")
			}
			return nil
		},
	}
	flags.addTo(cmd)
	output.addTo(cmd)
	return cmd
}

// caToCheck returns the CA of the cluster that bootlet runs on this host, else that of the rendered cluster, else nil.
func caToCheck(assetDir string) []byte {
	if _, err := thisNode().Settings(); err == nil {
		if ca, err := os.ReadFile(nodestate.CAFile); err == nil {
			return ca
		}
	}
	return assetdir.ReadCA(assetDir)
}
