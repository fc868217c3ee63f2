package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func newBackup() *cobra.Command {
	cmd := &cobra.Command{Use: "backup", Short: "Save the cluster's data and keys in one file, or check such a file"}
	cmd.AddCommand(newBackupSave(), newBackupVerify())
	return cmd
}

// backupKeys are the flags of every command that opens a backup.
type backupKeys struct{ identities []string }

func (k *backupKeys) addTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&k.identities, "identity", nil, "`file` with the age secret key of an encrypted backup; may be repeated")
}

func (k *backupKeys) load() (backup.Keys, error) { return backup.LoadKeys(k.identities...) }

type backupSaveFlags struct {
	recipients, recipientFiles []string
	output                     format
}

func newBackupSave() *cobra.Command {
	var flags backupSaveFlags
	cmd := &cobra.Command{
		Use:   "save FILE",
		Short: "Write all that a blank machine needs to become this control plane",
		Long: "Save writes an etcd snapshot, the cluster's keys and settings, and the control plane's and kubelet's specs to FILE.\n\n" +
			"Run it as root on a control-plane node. It needs no API and no quorum.\n" +
			"It replaces an earlier backup or an empty file, and nothing else.",
		Example: "  bootlet backup save /mnt/backups/prod.tar.age --recipients-file admins.txt",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	cmd.Flags().StringArrayVar(&flags.recipients, "recipient", nil, "encrypt to this age public `key`; may be repeated")
	cmd.Flags().StringArrayVar(&flags.recipientFiles, "recipients-file", nil, "encrypt to the age public keys in this `file`, one a line; may be repeated")
	flags.output.addTo(cmd)
	return cmd
}

func (f backupSaveFlags) run(cmd *cobra.Command, path string) error {
	if path == "" || path == "-" {
		return usageError{errors.New("a backup is written to a file, not to standard output: name one")}
	}
	if _, err := config.ParseRecipients(f.recipients); err != nil {
		return usageError{err}
	}
	recipients := f.recipients
	for _, file := range f.recipientFiles {
		listed, err := backup.LoadRecipients(file)
		if err != nil {
			return err
		}
		recipients = append(recipients, listed...)
	}
	if err := requireRoot(cmd); err != nil {
		return err
	}
	var summary backup.Summary
	err := ui.NewReporter(cmd.ErrOrStderr()).Step("Save the backup", func(*ui.Step) (err error) {
		summary, err = backup.Save(cmd.Context(), thisNode(), path, recipients)
		return err
	})
	if err != nil {
		return err
	}
	return f.output.print(cmd.OutOrStdout(), summary)
}

func newBackupVerify() *cobra.Command {
	var keys backupKeys
	var output format
	cmd := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check a backup, and say what it holds",
		Long:  "Verify reads the whole of FILE, checks it, and says what it holds. It needs no root and no cluster, and writes nothing.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := keys.load()
			if err != nil {
				return err
			}
			var contents backup.Contents
			err = ui.NewReporter(cmd.ErrOrStderr()).Step("Verify the backup", func(*ui.Step) (err error) {
				contents, err = backup.Read(cmd.Context(), args[0], loaded, io.Discard)
				return err
			})
			if err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), contents.Summary(args[0]))
		},
	}
	keys.addTo(cmd)
	output.addTo(cmd)
	return cmd
}
