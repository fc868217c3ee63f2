package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/feature/kubeletadmin"
)

func newKubelet() *cobra.Command {
	cmd := &cobra.Command{Use: "kubelet", Short: "Roll out kubelet versions and config"}
	cmd.AddCommand(
		newKubeletUpgrade(), newKubeletStatus(), newKubeletRollback(), newKubeletRetry(), newKubeletPurge(), newKubeletConfig(),
		newKubeletPause(true, "pause", "Let no further node begin a change"),
		newKubeletPause(false, "resume", "Let paused rollouts go on"),
	)
	return cmd
}

// kubeletFlags are what the kubelet commands share. Each command adds those that it takes.
type kubeletFlags struct {
	adminAPI
	wait       kubeletadmin.Wait
	pool, node string
	allow      drain.Allow
}

func (f *kubeletFlags) addWait(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.wait.Skip, "no-wait", false, "make the change, and do not follow it")
	f.addTimeout(cmd)
}

func (f *kubeletFlags) addTimeout(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.wait.Timeout, "timeout", time.Hour, "how long to follow the change, which goes on regardless")
}

func (f *kubeletFlags) addPool(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.pool, "pool", "", "only for the nodes of this pool")
}

// check refuses an empty --pool or --node: an unset variable in a script must not widen a change to the cluster.
func (f *kubeletFlags) check(cmd *cobra.Command, problems ...error) error {
	if cmd.Flags().Changed("timeout") && f.wait.Timeout <= 0 {
		problems = append(problems, errors.New("--timeout must be more than 0s"))
	}
	if cmd.Flags().Changed("pool") {
		problems = append(problems, ofFlag("pool", kubeletadmin.CheckPool(f.pool)))
	}
	if cmd.Flags().Changed("node") {
		problems = append(problems, ofFlag("node", kubeletadmin.CheckNode(f.node)))
	}
	if err := errors.Join(problems...); err != nil {
		return usageError{err}
	}
	return nil
}

func ofFlag(flag string, err error) error {
	if err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}

// admin connects, unless the flags or the command's own problems show wrong usage.
func (f *kubeletFlags) admin(cmd *cobra.Command, problems ...error) (kubeletadmin.Admin, error) {
	if err := f.check(cmd, problems...); err != nil {
		return kubeletadmin.Admin{}, err
	}
	client, err := f.connect()
	return kubeletadmin.Admin{Client: client, Out: cmd.OutOrStdout(), Log: cmd.ErrOrStderr(), Allow: f.allow}, err
}

func newKubeletStatus() *cobra.Command {
	var flags kubeletFlags
	var output format
	var wait bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each node's kubelet versions, and where it stands in the rollout",
		Long:  "Show each node's kubelet versions, and where it stands in the rollout.\n\nIt exits 1 if a change has failed on any node.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			admin, err := flags.admin(cmd)
			if err != nil {
				return err
			}
			flags.wait.Skip = !wait
			status, err := admin.Status(cmd.Context(), flags.wait)
			if status == nil {
				return err
			}
			return errors.Join(output.print(cmd.OutOrStdout(), status), err)
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "first wait until every living node is done, or one has failed")
	flags.addTo(cmd)
	flags.addTimeout(cmd)
	output.addTo(cmd)
	return cmd
}

func newKubeletPause(paused bool, verb, short string) *cobra.Command {
	var flags kubeletFlags
	cmd := &cobra.Command{
		Use:   verb,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			admin, err := flags.admin(cmd)
			if err != nil {
				return err
			}
			return admin.SetPaused(cmd.Context(), paused)
		},
	}
	flags.addTo(cmd)
	return cmd
}

func newKubeletRetry() *cobra.Command {
	var flags kubeletFlags
	cmd := &cobra.Command{
		Use:   "retry",
		Short: "Try failed changes again, beginning where they failed",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			admin, err := flags.admin(cmd)
			if err != nil {
				return err
			}
			return admin.Retry(cmd.Context(), flags.wait)
		},
	}
	flags.addTo(cmd)
	flags.addWait(cmd)
	addAllowFlags(cmd, &flags.allow)
	return cmd
}
