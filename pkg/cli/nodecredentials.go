package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

func newNodeCredentials() *cobra.Command {
	var kubeconfig kubeconfigFlag
	var file string
	var replace bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "credentials NAME --file FILE",
		Short: "Write a node's kubeconfig, for a host that is set up with no token",
		Long: "Write a node's kubeconfig, for a host that is set up with no token, whatever the admission policy.\n\n" +
			"Use it with 'bootlet join --credentials FILE', or with any kubelet. It holds a private key, and cannot be revoked.",
		Example: "  bootlet node credentials worker-1 --file worker-1.conf",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var fileErr error
			if file == "" {
				fileErr = hint.Errorf("--file is missing").Fix("name a new file, or - for standard output")
			}
			if err := asUsageError(token.CheckNodeName(args[0]), fileErr, checkPositiveDuration(cmd, "timeout")); err != nil {
				return err
			}
			client, err := kubeconfig.connect()
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			issue := func() ([]byte, error) { return admission.IssueNodeKubeconfig(ctx, client, args[0], replace) }
			if file != "-" {
				return writeNewSecretFile(file, issue)
			}
			data, err := issue()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(data)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&file, "file", "", "the new file, or - for standard output")
	cmd.Flags().BoolVar(&replace, "replace", false, "allow a name that a host already has; that host's own certificate stays valid")
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "how long to wait for the certificate")
	kubeconfig.addTo(cmd)
	return cmd
}

// writeNewSecretFile creates path with mode 0600, and never replaces a file.
// It calls content only once it can write in the directory, because an issued credential cannot be revoked.
func writeNewSecretFile(path string, content func() ([]byte, error)) error {
	errExists := hint.Errorf("%s exists already", path).Fix("remove it, or name another file with --file")
	if _, err := os.Lstat(path); err == nil {
		return errExists
	}
	pending, err := fsutil.NewPendingFile(filepath.Dir(path))
	if err != nil {
		return hint.Errorf("cannot write %s: %w", path, err).Fix("name a file in a directory that you can write to")
	}
	defer pending.Discard()
	data, err := content()
	if err != nil {
		return err
	}
	if _, err = pending.Write(data); err == nil {
		err = pending.Sync()
	}
	if err == nil {
		// Unlike a rename, a link fails if the file has been created meanwhile.
		err = os.Link(pending.Name(), path)
	}
	if errors.Is(err, fs.ErrExist) {
		return errExists
	} else if err != nil {
		return hint.Errorf("cannot write %s: %w", path, err).Fix("name a file elsewhere, or use --file -")
	}
	return errors.Join(os.Remove(pending.Name()), fsutil.SyncDir(filepath.Dir(path)))
}
