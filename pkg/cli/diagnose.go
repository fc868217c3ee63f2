package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/command/diagnose"
)

type diagnoseFlags struct {
	kubeconfig kubeconfigFlag
	archive    string
	output     outputFlag
}

func newDiagnose() *cobra.Command {
	var f diagnoseFlags
	cmd := &cobra.Command{
		Use:   "diagnose",
		Short: "Explain what is wrong on this node or in the cluster, and how to fix it",
		Long: "Explain what is wrong on this node or in the cluster, and how to fix it.\n\n" +
			"It changes nothing, and exits 1 if it finds something wrong. As root on a node it works with the API,\n" +
			"etcd, the container runtime or systemd down. Elsewhere it checks only the cluster.",
		Example: "  bootlet diagnose\n  bootlet diagnose --archive support.tar.gz",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	cmd.Flags().StringVar(&f.archive, "archive", "", "also write logs and state, with no keys, tokens or Secret values, to this tar.gz `file`")
	f.kubeconfig.addTo(cmd)
	f.output.addTo(cmd)
	return cmd
}

func (f *diagnoseFlags) run(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("archive") {
		if f.archive == "" || f.archive == "-" {
			return usageError{errors.New("--archive needs the name of a file, such as support.tar.gz")}
		}
		if err := diagnose.CheckArchivePath(f.archive); err != nil {
			return err
		}
	}
	// A default kubeconfig that does not load is a finding. One that the user has named is an error.
	config, err := f.kubeconfig.restConfigOrKubelets()
	if err != nil && f.kubeconfig.path != "" {
		return fmt.Errorf("--kubeconfig %s: %w", f.kubeconfig.path, err)
	}
	diagnoser := diagnose.New(thisNode(), config, err)
	observed := diagnoser.Gather(cmd.Context())
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	report := diagnose.Examine(observed)
	if err := f.output.print(report); err != nil {
		return err
	}
	if f.archive != "" {
		if err := diagnoser.WriteArchive(cmd.Context(), f.archive, observed); err != nil {
			return err
		}
		cmd.PrintErrf("Wrote %s. It names hosts, addresses and pods: read it before you pass it on.\n", f.archive)
	}
	return report.Err()
}
