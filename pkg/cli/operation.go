package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

func newOperation() *cobra.Command {
	const anyPhase, noStepLimit = "", -1
	type controls = v1alpha1.Controls
	return newParent("operation", "Show and control upgrades, rotations and reboots", newOperationList(), newOperationStatus(),
		newOperationRollback(),
		newOperationControl("pause", "Pause after the running step", anyPhase, func(*v1alpha1.Operation) controls {
			return controls{Paused: new(true)}
		}),
		newOperationControl("resume", "Run all the remaining steps", anyPhase, func(op *v1alpha1.Operation) controls {
			return controls{Paused: new(false), StopAfter: new(noStepLimit), Hold: holdAfterResume(op)}
		}),
		newOperationControl("step", "Run one step, and pause again", anyPhase, func(op *v1alpha1.Operation) controls {
			return controls{Paused: new(false), StopAfter: new(op.Status.CurrentStep() + 1), Hold: holdAfterResume(op)}
		}),
		newOperationControl("retry", "Try the failed step again", v1alpha1.Failed, func(op *v1alpha1.Operation) controls {
			return controls{Retry: op.Spec.Retry + 1}
		}),
		newOperationControl("skip", "Skip the failed step, and continue", v1alpha1.Failed, func(op *v1alpha1.Operation) controls {
			return controls{Skip: append(op.Spec.Skip, op.Status.CurrentStep()+1)}
		}),
		newOperationControl("abort", "Stop the Operation for good; nothing is undone", anyPhase, func(*v1alpha1.Operation) controls {
			return controls{Abort: true}
		}))
}

// holdAfterResume ends a hold only if the Operation has reached it, so that resuming from an earlier pause does not pass it.
func holdAfterResume(op *v1alpha1.Operation) *bool {
	if op.Status.IsHeld() {
		return new(false)
	}
	return nil
}

func newOperationRollback() *cobra.Command {
	var f startFlags
	var rollback v1alpha1.Rollback
	cmd := &cobra.Command{
		Use:   "rollback [NAME]",
		Short: "Take back an upgrade, a change of settings or a new bootlet",
		Long: "Take back an upgrade, a change of settings or a new bootlet, whether it is held, has failed, was aborted or has succeeded.\n\n" +
			"Without a name, it takes the newest of those. It needs no backup, and loses no write.\n" +
			"A minor upgrade can be taken back only until its second half begins.",
		Example: "  bootlet operation rollback --dry-run\n  bootlet operation rollback",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkDrainFlag(cmd, rollback.When); err != nil {
				return usageError{err}
			}
			if err := f.connect(); err != nil {
				return err
			}
			all, err := f.client.List(cmd.Context())
			if err != nil {
				return err
			}
			if len(args) > 0 {
				rollback.Operation = args[0]
			} else {
				rollback.Operation = operation.ToTakeBack(all)
			}
			return f.startOperation(cmd, "rollback", v1alpha1.Job{Rollback: &rollback}, nil)
		},
	}
	addDrainFlag(cmd, &rollback.When, "as in ConfigMap bootlet-rollout")
	addDrainAllowFlags(cmd, &rollback.Allow)
	f.addTo(cmd)
	return cmd
}

// newOperationControl returns a command that sets an Operation's controls, and then waits for it.
// The Operation must not have ended, and must be in the required phase unless that is empty.
func newOperationControl(verb, short string, required v1alpha1.Phase, controls func(*v1alpha1.Operation) v1alpha1.Controls) *cobra.Command {
	var f operationFlags
	cmd := &cobra.Command{
		Use:     verb + " [NAME]",
		Short:   short,
		Example: "  bootlet operation " + verb,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			op, err := f.findOperation(cmd.Context(), args)
			if err != nil {
				return err
			}
			if phase := op.Status.Phase; phase.Ended() || required != "" && phase != required {
				return fmt.Errorf("the Operation %s is %s, so there is nothing to %s", op.Name, phase, verb)
			}
			if op, err = f.client.SetControls(cmd.Context(), op.Name, controls(op)); err != nil {
				return err
			}
			if !op.Spec.Abort || f.noWait {
				return f.waitAndPrint(cmd, op)
			}
			// An aborted Operation has an error, but the abort itself has succeeded.
			if op, err = f.waitForOperation(cmd, op); !op.Status.Phase.Ended() {
				return err
			}
			return f.output.print(op)
		},
	}
	f.addTo(cmd)
	return cmd
}

// findOperation connects, and returns the Operation that args names. With no name it returns the active one, or else the newest.
func (f *operationFlags) findOperation(ctx context.Context, args []string) (*v1alpha1.Operation, error) {
	if err := f.connect(); err != nil {
		return nil, err
	}
	if len(args) > 0 {
		return f.client.Get(ctx, args[0])
	}
	all, err := f.client.List(ctx)
	all = slices.DeleteFunc(all, func(op *v1alpha1.Operation) bool { return op.Spec.DryRun })
	if err != nil || len(all) == 0 {
		return nil, cmp.Or(err, hint.Errorf("this cluster has no Operation, dry runs aside").Fix("to see one of those, give its name"))
	}
	return cmp.Or(operation.Active(all), all[len(all)-1]), nil
}

func newOperationStatus() *cobra.Command {
	var f operationFlags
	var wait bool
	cmd := &cobra.Command{
		Use:     "status [NAME]",
		Short:   "Show an Operation's steps; without a name, those of the active or the newest one",
		Example: "  bootlet operation status --wait",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			op, err := f.findOperation(cmd.Context(), args)
			if err != nil {
				return err
			}
			err = op.Err()
			if wait {
				op, err = f.waitForOperation(cmd, op)
			}
			return errors.Join(f.output.print(op), err)
		},
	}
	f.kubeconfig.addTo(cmd)
	f.output.addTo(cmd)
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until it ends, fails or pauses")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "how long --wait waits (default with no limit)")
	return cmd
}

func newOperationList() *cobra.Command {
	var f operationFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the cluster's Operations",
		Example: "  bootlet operation list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.connect(); err != nil {
				return err
			}
			all, err := f.client.List(cmd.Context())
			return f.output.printResult(v1alpha1.Listing{Items: append([]*v1alpha1.Operation{}, all...)}, err)
		},
	}
	f.kubeconfig.addTo(cmd)
	f.output.addTo(cmd)
	return cmd
}
