package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

func newNodeCredentials() *cobra.Command {
	var api adminAPI
	var file string
	var replace bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "credentials NAME --file FILE",
		Short: "Write a node's kubeconfig, for a host that is set up with no token",
		Long: "Write a node's kubeconfig, for a host that is set up with no token, whatever the admission policy.\n\n" +
			"It serves 'bootlet join --credentials FILE', or any kubelet. It holds a private key, and cannot be revoked.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := token.CheckNodeName(args[0])
			if file == "" {
				err = errors.Join(err, errors.New("--file is missing\nname a new file, or - for standard output"))
			}
			if timeout <= 0 {
				err = errors.Join(err, fmt.Errorf("--timeout is %s\ngive some time, like 1m", timeout))
			}
			if err != nil {
				return usageError{err}
			}
			client, err := api.connect()
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			issue := func() ([]byte, error) { return admission.Credentials(ctx, client, args[0], replace) }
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
	api.addTo(cmd)
	return cmd
}

// writeNewSecretFile asks for the content only once it has a place for it, and never replaces a file.
func writeNewSecretFile(path string, content func() ([]byte, error)) error {
	exists := fmt.Errorf("%s exists already\nremove it, or name another file with --file", path)
	if _, err := os.Lstat(path); err == nil {
		return exists
	}
	dir := filepath.Dir(path)
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w\nname a file in a directory that you can write to", path, err)
	}
	defer func() { _ = pending.Cleanup() }()
	data, err := content()
	if err != nil {
		return err
	}
	if _, err = pending.Write(data); err == nil {
		err = pending.Sync()
	}
	if err == nil {
		// Unlike a rename, a link fails if the name has been taken meanwhile.
		err = os.Link(pending.Name(), path)
	}
	if errors.Is(err, fs.ErrExist) {
		return exists
	} else if err != nil {
		return fmt.Errorf("cannot write %s: %w\nname a file elsewhere, or use --file -", path, err)
	}
	return errors.Join(pending.Cleanup(), fsutil.SyncDir(dir))
}
