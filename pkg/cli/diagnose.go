package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/command/diagnose"
)

type diagnoseFlags struct {
	kubeconfig, archive string
	output              format
}

func newDiagnose() *cobra.Command {
	var flags diagnoseFlags
	cmd := &cobra.Command{
		Use:   "diagnose",
		Short: "Explain what is wrong on this node or in the cluster, and how to mend it",
		Long: "Explain what is wrong on this node or in the cluster, and how to mend it.\n\n" +
			"It changes nothing, and exits 1 if it finds something wrong. As root on a node it works with the API,\n" +
			"etcd, the container runtime or systemd down. Elsewhere it looks at the cluster only.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	cmd.Flags().StringVar(&flags.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, this node's admin.conf, or ~/.kube/config)")
	cmd.Flags().StringVar(&flags.archive, "archive", "", "also write logs and state, with no keys, tokens or Secret values, to this tar.gz `file`")
	flags.output.addTo(cmd)
	return cmd
}

func (f diagnoseFlags) run(cmd *cobra.Command) error {
	if cmd.Flags().Changed("archive") {
		if f.archive == "" || f.archive == "-" {
			return usageError{errors.New("--archive needs the name of a file, such as support.tar.gz")}
		}
		if err := diagnose.CheckArchivePath(f.archive); err != nil {
			return err
		}
	}
	// A node's own kubeconfig may be what is broken. One that was asked for by name is input.
	config, err := findAnyKubeconfig(cmd.Context(), f.kubeconfig)
	if err != nil && f.kubeconfig != "" {
		return fmt.Errorf("--kubeconfig %s: %w", f.kubeconfig, err)
	}
	doctor := diagnose.New(thisNode(), config, err)
	facts := doctor.Gather(cmd.Context())
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	report := diagnose.Examine(facts)
	if err := f.output.print(cmd.OutOrStdout(), report); err != nil {
		return err
	}
	if f.archive != "" {
		if err := doctor.WriteArchive(cmd.Context(), f.archive, facts); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s. It names hosts, addresses and pods: read it before you pass it on.\n", f.archive)
	}
	return report.Err()
}
