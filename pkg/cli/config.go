package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
)

func newConfig() *cobra.Command {
	var f operationFlags
	show := &cobra.Command{
		Use:   "show",
		Short: "Print the cluster's present settings, as a Cluster file",
		Long: "Print the cluster's present settings, as a Cluster file. It holds their passwords too.\n\n" +
			"Given to 'bootlet upgrade --config', the file changes exactly what you have edited.",
		Example: "  bootlet config show > cluster.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.connect(); err != nil {
				return err
			}
			settings, err := f.client.Settings(cmd.Context())
			if err != nil {
				return err
			}
			file, err := yaml.Marshal(upgrade.CompleteFile(settings.Applied))
			if err != nil {
				return err
			}
			if len(settings.Unfinished) > 0 {
				cmd.PrintErrln("! a change is unfinished, and these are the settings from before it: see 'bootlet status'")
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s", file)
			return err
		},
	}
	f.kubeconfig.addTo(show)
	return newParent("config", "Show the cluster's settings", show)
}
