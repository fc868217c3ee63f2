package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
)

func newBackup() *cobra.Command {
	return newParent("backup", "Save the cluster's data and keys in one file, or check such a file", newBackupSave(), newBackupVerify())
}

// addIdentityFlag adds --identity to a command that opens a backup.
func addIdentityFlag(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVar(files, "identity", nil, "`file` with the age secret key of an encrypted backup; may be repeated")
}

func newBackupSave() *cobra.Command {
	var recipients, recipientFiles []string
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "save FILE",
		Short: "Write all that a blank machine needs to become this control plane",
		Long: "Save writes an etcd snapshot, the cluster's keys and settings, and the control plane's and kubelet's specs to FILE.\n\n" +
			"Run it as root on a control-plane node. It needs no API and no quorum.\n" +
			"It replaces an earlier backup or an empty file, and nothing else.",
		Example: "  bootlet backup save /mnt/backups/prod.tar.age --recipients-file admins.txt",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := args[0]
			if path == "" || path == "-" {
				return usageError{errors.New("a backup is written to a file, not to standard output: name one")}
			}
			if _, err := config.ParseRecipients(recipients); err != nil {
				return usageError{err}
			}
			for _, file := range recipientFiles {
				listed, err := backup.LoadRecipients(file)
				if err != nil {
					return err
				}
				recipients = append(recipients, listed...)
			}
			if err := requireRoot(cmd); err != nil {
				return err
			}
			save := func() (backup.Summary, error) { return backup.Save(cmd.Context(), thisNode(), path, recipients) }
			return output.printResult(runStep(cmd, "Save the backup", save))
		},
	}
	cmd.Flags().StringArrayVar(&recipients, "recipient", nil, "encrypt to this age public `key`; may be repeated")
	cmd.Flags().StringArrayVar(&recipientFiles, "recipients-file", nil,
		"encrypt to the age public keys in this `file`, one a line; may be repeated")
	output.addTo(cmd)
	return cmd
}

func newBackupVerify() *cobra.Command {
	var identityFiles []string
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "verify FILE",
		Short:   "Check a backup, and say what it holds",
		Long:    "Verify reads the whole of FILE, checks it, and says what it holds. It needs no root and no cluster, and writes nothing.",
		Example: "  bootlet backup verify /mnt/backups/prod.tar.age --identity age.key",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			keys, err := backup.LoadKeys(identityFiles...)
			if err != nil {
				return err
			}
			read := func() (backup.Contents, error) { return backup.Read(cmd.Context(), args[0], keys, io.Discard) }
			contents, err := runStep(cmd, "Verify the backup", read)
			if err != nil {
				return err
			}
			return output.print(contents.Summary(args[0]))
		},
	}
	addIdentityFlag(cmd, &identityFiles)
	output.addTo(cmd)
	return cmd
}
