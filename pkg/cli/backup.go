package cli

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/command/drill"
	"github.com/bootlet/bootlet/pkg/internal/feature/backup"
)

func newBackup() *cobra.Command {
	return newParent("backup", "Save the cluster's data and keys in one file, and list or check such files",
		newBackupSave(), newBackupList(), newBackupVerify())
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
			"It replaces an earlier backup or an empty file, and nothing else.\n" +
			"FILE may be an s3:// URL, which takes a recipient, and the server and the credential from the usual AWS_* variables.",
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
			buckets := backup.BucketsOf(thisNode())
			save := func() (backup.Summary, error) { return buckets.Save(cmd.Context(), thisNode(), path, recipients) }
			return output.printResult(runStep(cmd, "Save the backup", save))
		},
	}
	cmd.Flags().StringArrayVar(&recipients, "recipient", nil, "encrypt to this age public `key`; may be repeated")
	cmd.Flags().StringArrayVar(&recipientFiles, "recipients-file", nil,
		"encrypt to the age public keys in this `file`, one a line; may be repeated")
	output.addTo(cmd)
	return cmd
}

func newBackupList() *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "list [DIRECTORY]",
		Short: "List the backups in a directory or a bucket, with the newest last",
		Long: "List the backups in a directory, or below an s3:// URL, with the newest last. It opens none of them.\n\n" +
			"Without DIRECTORY, it lists those of this node's schedule, on its disk and in its bucket.",
		Example: "  bootlet backup list\n  bootlet backup list s3://backups/prod",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			buckets := backup.BucketsOf(thisNode())
			if len(args) == 0 {
				args = slices.DeleteFunc([]string{buckets.Schedule.LocalDirectory(), buckets.Schedule.Bucket()}, func(s string) bool { return s == "" })
			}
			found, err := buckets.List(cmd.Context(), args...)
			if err != nil && len(found.Items) == 0 {
				return err
			}
			return errors.Join(output.print(found), err)
		},
	}
	output.addTo(cmd)
	return cmd
}

func newBackupVerify() *cobra.Command {
	var identityFiles []string
	var output outputFlag
	var restore bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check a backup, and say what it holds",
		Long: "Verify reads the whole of FILE, checks it, and says what it holds. It needs no root and no cluster, and writes nothing.\n" +
			"FILE may be an s3:// URL. For a directory, it takes the newest backup there.\n\n" +
			"With --restore it also starts the backup on private ports, reads every Secret, and counts the objects.\n" +
			"That needs root and a container runtime. It does not disturb a cluster on this host, and leaves nothing behind.",
		Example: "  bootlet backup verify /mnt/backups/prod.tar.age --identity age.key\n" +
			"  bootlet backup verify s3://backups/prod --identity age.key --restore",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			keys, err := backup.LoadKeys(identityFiles...)
			if err != nil {
				return err
			}
			buckets := backup.BucketsOf(thisNode())
			if restore {
				if err := cmp.Or(asUsageError(checkPositiveDuration(cmd, "timeout")), requireRoot(cmd)); err != nil {
					return err
				}
				options := drill.Options{Backup: args[0], Buckets: buckets, Keys: keys, Timeout: timeout, Reporter: newReporter(cmd)}
				return output.printResult(drill.Run(cmd.Context(), thisNode(), options))
			} else if cmd.Flags().Changed("timeout") {
				return usageError{errors.New("--timeout goes with --restore")}
			}
			return output.printResult(runStep(cmd, "Verify the backup", func() (backup.Summary, error) {
				location, err := buckets.Choose(cmd.Context(), args[0])
				if err != nil {
					return backup.Summary{}, err
				}
				contents, err := buckets.Read(cmd.Context(), location, keys, io.Discard)
				return contents.Summary(location), err
			}))
		},
	}
	cmd.Flags().BoolVar(&restore, "restore", false, "prove the backup by starting an etcd and an API server on it")
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "how long --restore waits for each of those")
	addIdentityFlag(cmd, &identityFiles)
	output.addTo(cmd)
	return cmd
}
