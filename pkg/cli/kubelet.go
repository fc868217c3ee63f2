package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/feature/kubeletadmin"
)

func newKubelet() *cobra.Command {
	return newParent("kubelet", "Roll out kubelet versions and config",
		newKubeletUpgrade(), newKubeletStatus(), newKubeletRollback(), newKubeletRetry(), newKubeletPurge(), newKubeletConfig(),
		newKubeletPause(true, "pause", "Pause rollouts, so that no further node starts a change"),
		newKubeletPause(false, "resume", "Resume paused rollouts"))
}

// kubeletFlags are the flags that the kubelet commands share. Each command adds the ones that it accepts.
type kubeletFlags struct {
	kubeconfig kubeconfigFlag
	wait       kubeletadmin.Wait
	pool, node string
	allow      drain.Allow
}

// addRolloutFlags adds the flags of a command that starts a rollout and waits for it.
func (f *kubeletFlags) addRolloutFlags(cmd *cobra.Command) {
	f.kubeconfig.addTo(cmd)
	f.addWaitFlags(cmd)
	addDrainAllowFlags(cmd, &f.allow)
}

func (f *kubeletFlags) addWaitFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.wait.Skip, "no-wait", false, "make the change, and do not wait for the nodes")
	f.addTimeoutFlag(cmd)
}

func (f *kubeletFlags) addTimeoutFlag(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.wait.Timeout, "timeout", time.Hour, "how long to wait for the rollout, which continues afterwards")
}

func (f *kubeletFlags) addPoolFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.pool, "pool", "", "only for the nodes of this pool")
}

// check returns a usageError with the given problems and those of the shared flags, if there are any.
// It refuses an empty --pool or --node: an unset variable in a script must not widen a change to the cluster.
func (f *kubeletFlags) check(cmd *cobra.Command, problems ...error) error {
	problems = append(problems, checkPositiveDuration(cmd, "timeout"))
	if cmd.Flags().Changed("pool") {
		problems = append(problems, flagError("pool", kubeletadmin.CheckPool(f.pool)))
	}
	if cmd.Flags().Changed("node") {
		problems = append(problems, flagError("node", kubeletadmin.CheckNodeName(f.node)))
	}
	return asUsageError(problems...)
}

// connect checks the flags and the given problems, and then returns an Admin for the cluster.
func (f *kubeletFlags) connect(cmd *cobra.Command, problems ...error) (kubeletadmin.Admin, error) {
	if err := f.check(cmd, problems...); err != nil {
		return kubeletadmin.Admin{}, err
	}
	client, err := f.kubeconfig.connect()
	return kubeletadmin.Admin{Client: client, Out: cmd.OutOrStdout(), Log: cmd.ErrOrStderr(), Allow: f.allow}, err
}

// withAdmin returns a RunE that connects and then calls run.
func (f *kubeletFlags) withAdmin(run func(context.Context, kubeletadmin.Admin) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		admin, err := f.connect(cmd)
		if err != nil {
			return err
		}
		return run(cmd.Context(), admin)
	}
}

func newKubeletStatus() *cobra.Command {
	var f kubeletFlags
	var output outputFlag
	var wait bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show each node's kubelet versions and rollout state",
		Long:    "Show each node's kubelet versions and rollout state.\n\nIt exits 1 if a change has failed on any node.",
		Example: "  bootlet kubelet status --wait",
		Args:    cobra.NoArgs,
		RunE: f.withAdmin(func(ctx context.Context, admin kubeletadmin.Admin) error {
			f.wait.Skip = !wait
			status, err := admin.Status(ctx, f.wait)
			if status == nil {
				return err
			}
			return errors.Join(output.print(status), err)
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "first wait until every node is done or away, or one has failed")
	f.kubeconfig.addTo(cmd)
	f.addTimeoutFlag(cmd)
	output.addTo(cmd)
	return cmd
}

// newKubeletPause returns 'kubelet pause' or 'kubelet resume'.
func newKubeletPause(paused bool, verb, short string) *cobra.Command {
	var f kubeletFlags
	cmd := &cobra.Command{
		Use:     verb,
		Short:   short,
		Example: "  bootlet kubelet " + verb,
		Args:    cobra.NoArgs,
		RunE:    f.withAdmin(func(ctx context.Context, admin kubeletadmin.Admin) error { return admin.SetPaused(ctx, paused) }),
	}
	f.kubeconfig.addTo(cmd)
	return cmd
}

func newKubeletRetry() *cobra.Command {
	var f kubeletFlags
	cmd := &cobra.Command{
		Use:     "retry",
		Short:   "Try failed changes again, beginning where they failed",
		Example: "  bootlet kubelet retry",
		Args:    cobra.NoArgs,
		RunE:    f.withAdmin(func(ctx context.Context, admin kubeletadmin.Admin) error { return admin.Retry(ctx, f.wait) }),
	}
	f.addRolloutFlags(cmd)
	return cmd
}

func newKubeletRollback() *cobra.Command {
	var f kubeletFlags
	cmd := &cobra.Command{
		Use:   "rollback",
		Short: "Go back to the kubelet and flags before the last change",
		Long: "Go back to the kubelet and flags before the last change. Config is reverted with 'bootlet kubelet config'.\n\n" +
			"As with 'kubectl rollout undo', a second rollback undoes the first.\n" +
			"To wait for a rollback that was interrupted, use 'bootlet kubelet status --wait'.",
		Example: "  bootlet kubelet rollback\n  bootlet kubelet rollback --pool edge",
		Args:    cobra.NoArgs,
		RunE:    f.withAdmin(func(ctx context.Context, admin kubeletadmin.Admin) error { return admin.Rollback(ctx, f.pool, f.wait) }),
	}
	f.addRolloutFlags(cmd)
	f.addPoolFlag(cmd)
	return cmd
}

func newKubeletPurge() *cobra.Command {
	var f kubeletFlags
	var undo bool
	cmd := &cobra.Command{
		Use:   "purge VERSION",
		Short: "Block a kubelet version, so that no node falls back to it",
		Long: "Block a kubelet version, so that no node falls back to it. Each node drops it and deletes its binary.\n\n" +
			"It is refused while a DaemonSet wants that version, or a node that is not away runs it.",
		Example: "  bootlet kubelet purge 1.36.8\n  bootlet kubelet purge 1.36.8 --undo",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			version, err := kubeletadmin.ParseVersion(args[0])
			admin, err := f.connect(cmd, err)
			switch {
			case err != nil:
				return err
			case undo:
				return admin.Unpurge(cmd.Context(), version)
			}
			return admin.Purge(cmd.Context(), version, f.wait)
		},
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "allow the version again")
	f.kubeconfig.addTo(cmd)
	f.addWaitFlags(cmd)
	return cmd
}
