package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
)

func newOperation() *cobra.Command {
	cmd := &cobra.Command{Use: "operation", Short: "Follow and steer upgrades, rotations and reboots"}
	unlimited, goOn := new(-1), new(false)
	cmd.AddCommand(newOperationList(), newOperationStatus(),
		newSteering("pause", "Let the running step end, and begin no other", "", func(*v1alpha1.Operation) v1alpha1.Controls {
			return v1alpha1.Controls{Paused: new(true)}
		}),
		newSteering("resume", "Go on to the end", "", func(*v1alpha1.Operation) v1alpha1.Controls {
			return v1alpha1.Controls{Paused: goOn, StopAfter: unlimited}
		}),
		newSteering("step", "Take one step, and pause again", "", func(op *v1alpha1.Operation) v1alpha1.Controls {
			return v1alpha1.Controls{Paused: goOn, StopAfter: new(op.Status.Current() + 1)}
		}),
		newSteering("retry", "Try the failed step again", v1alpha1.Failed, func(op *v1alpha1.Operation) v1alpha1.Controls {
			return v1alpha1.Controls{Retry: op.Spec.Retry + 1}
		}),
		newSteering("skip", "Leave the failed step undone, and go on", v1alpha1.Failed, func(op *v1alpha1.Operation) v1alpha1.Controls {
			return v1alpha1.Controls{Skip: append(op.Spec.Skip, op.Status.Current()+1)}
		}),
		newSteering("abort", "End it where it stands; nothing is undone", "", func(*v1alpha1.Operation) v1alpha1.Controls {
			return v1alpha1.Controls{Abort: true}
		}))
	return cmd
}

// newSteering makes a command that sets controls, on an Operation in the given phase or, with none, in any before its end.
func newSteering(verb, short string, needs v1alpha1.Phase, controls func(*v1alpha1.Operation) v1alpha1.Controls) *cobra.Command {
	var flags followFlags
	cmd := &cobra.Command{
		Use: verb + " [NAME]", Short: short, Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, op, err := findOperation(cmd, &flags, args)
			if err != nil {
				return err
			}
			if phase := op.Status.Phase; phase.Ended() || needs != "" && phase != needs {
				return fmt.Errorf("the Operation %s is %s, so there is nothing to %s", op.Name, phase, verb)
			}
			if op, err = client.Steer(cmd.Context(), op.Name, controls(op)); err != nil {
				return err
			}
			if op.Spec.Abort && !flags.noWait {
				if op, err = flags.await(cmd, op); !op.Status.Phase.Ended() {
					return err
				}
				return flags.output.print(cmd.OutOrStdout(), op)
			}
			return flags.follow(cmd, op)
		},
	}
	flags.addTo(cmd)
	return cmd
}

// findOperation takes the named one, or else the one whose turn it is, or else the last.
func findOperation(cmd *cobra.Command, flags *followFlags, args []string) (client opclient.Client, op *v1alpha1.Operation, err error) {
	if client, err = flags.connect(); err != nil {
		return client, nil, err
	}
	if len(args) > 0 {
		op, err = client.Get(cmd.Context(), args[0])
		return client, op, err
	}
	all, err := client.List(cmd.Context())
	all = slices.DeleteFunc(all, func(op *v1alpha1.Operation) bool { return op.Spec.DryRun })
	if err != nil || len(all) == 0 {
		return client, nil, cmp.Or(err, errors.New("this cluster has no Operation, dry runs aside\nto see one of those, give its name"))
	}
	return client, cmp.Or(operation.Turn(all), all[len(all)-1]), nil
}

func newOperationStatus() *cobra.Command {
	var flags followFlags
	var wait bool
	cmd := &cobra.Command{
		Use: "status [NAME]", Short: "Show an Operation's steps; without a name, those of the present or the last one", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, op, err := findOperation(cmd, &flags, args)
			if err != nil {
				return err
			}
			if err = op.Err(); wait {
				op, err = flags.await(cmd, op)
			}
			return errors.Join(flags.output.print(cmd.OutOrStdout(), op), err)
		},
	}
	flags.api.addTo(cmd)
	flags.output.addTo(cmd)
	cmd.Flags().BoolVar(&wait, "wait", false, "follow it until it ends, fails or pauses")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 0, "how long --wait waits (default with no limit)")
	return cmd
}

func newOperationList() *cobra.Command {
	var flags followFlags
	cmd := &cobra.Command{
		Use: "list", Short: "List the cluster's Operations", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := flags.connect()
			if err != nil {
				return err
			}
			all, err := client.List(cmd.Context())
			if err != nil {
				return err
			}
			return flags.output.print(cmd.OutOrStdout(), v1alpha1.Listing{Items: append([]*v1alpha1.Operation{}, all...)})
		},
	}
	flags.api.addTo(cmd)
	flags.output.addTo(cmd)
	return cmd
}
