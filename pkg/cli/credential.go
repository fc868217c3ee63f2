package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/command/credential"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func newKubeconfig() *cobra.Command {
	var kubeconfig kubeconfigFlag
	var request credential.Request
	cmd := &cobra.Command{
		Use:   "kubeconfig USER",
		Short: "Print a kubeconfig with a short-lived credential of a person's own",
		Long: "Print a kubeconfig with a short-lived credential of a person's own.\n\n" +
			"The user has only the rights that role bindings give to that name or its groups. The group " + names.AdminsGroup + " has all.",
		Example: "  bootlet kubeconfig alice --group developers --ttl 12h > alice.conf",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.User = args[0]
			if err := request.Check(); err != nil {
				return usageError{err}
			}
			admin, err := kubeconfig.restConfig()
			if err != nil {
				return err
			}
			admin.Timeout = adminRequestTimeout
			content, expires, err := credential.Issue(cmd.Context(), admin, request)
			if err != nil {
				return err
			}
			if err := writeSecret(cmd.OutOrStdout(), content); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.ErrOrStderr(), "The credential of %s expires at %s.\n", request.User, ui.Time(expires))
			return err
		},
	}
	cmd.Flags().StringArrayVar(&request.Groups, "group", nil, "a `group` of the user; may be repeated")
	cmd.Flags().DurationVar(&request.Lifetime, "ttl", 8*time.Hour, "how long the credential is valid, from 10m to 720h")
	kubeconfig.addTo(cmd)
	return cmd
}

// writeSecret writes content to out. If the shell has redirected that to a file, it first makes the file private.
func writeSecret(out io.Writer, content []byte) error {
	if file, isFile := out.(*os.File); isFile {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			_ = file.Chmod(0o600) // some filesystems have no modes
		}
	}
	_, err := out.Write(content)
	return err
}
