package cli

import (
	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
)

func newCertsRotate() *cobra.Command {
	var flags startFlags
	var rotation v1alpha1.RotateCA
	cmd := &cobra.Command{
		Use:   "rotate-ca",
		Short: "Replace the cluster's authorities while it serves",
		Long: "Replace the cluster's authorities while it serves: trust both, reissue everything, drop the old ones.\n\n" +
			"Afterwards every client certificate of the old CA is refused, also in copies of admin.conf.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.start(cmd, "rotate-ca", v1alpha1.Job{RotateCA: &rotation}, nil)
		},
	}
	cmd.Flags().BoolVar(&rotation.Force, "force", false, "drop the old CA even while a node that is away depends on it")
	flags.addTo(cmd)
	return cmd
}
