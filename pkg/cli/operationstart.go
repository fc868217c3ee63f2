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
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// startFlags are the flags of every command that creates an Operation.
type startFlags struct {
	operationFlags
	dryRun, step, yes, hold bool
}

func (f *startFlags) addTo(cmd *cobra.Command) {
	f.operationFlags.addTo(cmd)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the controller's plan, and change nothing")
	cmd.Flags().BoolVar(&f.step, "step", false, "pause after the first step; 'bootlet operation step' runs each further one")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask, even on a terminal")
}

// startOperation shows the plan, creates an Operation whose name begins with prefix, and waits for it.
// If an Operation for the same job is active, it waits for that one instead. prepare, if set, runs once the plan is accepted.
func (f *startFlags) startOperation(cmd *cobra.Command, prefix string, job v1alpha1.Job, prepare func() error) error {
	if err := f.connect(); err != nil {
		return err
	}
	all, err := f.client.List(cmd.Context())
	if err != nil {
		return hint.Errorf("cannot list the cluster's Operations: %w", err).
			Fix("check that the API is up, and that the kubeconfig is an administrator's")
	}
	active := operation.Active(all)
	takesItBack := active != nil && job.Rollback != nil && job.Rollback.Operation == active.Name
	if active != nil && !f.dryRun && !takesItBack {
		activeJob, _, err := f.client.WithConfig(cmd.Context(), active.Spec.Job)
		if err != nil && !errors.Is(err, opclient.ErrConfigSecret) {
			return err
		}
		if !activeJob.Equal(job) {
			return hint.Errorf("the Operation %s is %s, and one runs at a time", active.Name, cmp.Or(active.Status.Phase, v1alpha1.Queued)).
				Fix("see it with 'bootlet operation status', or end it with 'bootlet operation abort'")
		}
		if f.hold && !active.Status.IsPastReturn() {
			if active, err = f.client.SetControls(cmd.Context(), active.Name, v1alpha1.Controls{Hold: new(true)}); err != nil {
				return err
			}
		}
		return f.waitAndPrint(cmd, active)
	}
	if err := f.showPlan(cmd, prefix, job); err != nil || f.dryRun {
		return err
	}
	if stdinIsTerminal(cmd) && !f.yes {
		if err := confirm(cmd, "Continue?", "the Operation"); err != nil {
			return err
		}
	}
	if prepare != nil {
		if err := prepare(); err != nil {
			return err
		}
	}
	spec := v1alpha1.Spec{Job: job}
	if f.step {
		spec.StopAfter = new(1)
	}
	if f.hold {
		spec.Hold = new(true)
	}
	op, err := f.client.Create(cmd.Context(), prefix, spec)
	if err != nil {
		return err
	}
	return f.waitAndPrint(cmd, op)
}

// showPlan has the controller plan the job in a dry-run Operation, prints the steps, and deletes that Operation.
func (f *startFlags) showPlan(cmd *cobra.Command, prefix string, job v1alpha1.Job) error {
	plan, err := f.client.Create(cmd.Context(), prefix+"-plan", v1alpha1.Spec{Job: job, DryRun: true})
	if err != nil {
		return err
	}
	defer func() { _ = f.client.Delete(context.WithoutCancel(cmd.Context()), plan.Name) }() // a leftover dry run is harmless
	if plan, err = f.waitForOperation(cmd, plan); err != nil {
		return err
	}
	if err := operation.CheckController(plan); err != nil {
		return err
	}
	if f.hold && !slices.ContainsFunc(plan.Status.Steps, func(step v1alpha1.Step) bool { return step.Irreversible }) {
		return hint.Errorf("this plan has no step to hold it at: it closes no way back that is still open").Fix("leave out --hold")
	}
	if job.Upgrade != nil && len(job.Upgrade.Config) > 0 {
		if plan.Status.Changes, err = f.client.Changes(cmd.Context(), *job.Upgrade); err != nil {
			return fmt.Errorf("cannot compare the file with the cluster's settings: %w", err)
		}
	}
	if f.dryRun || f.output.isText() {
		return f.output.print(plan)
	}
	// Standard output is kept for the JSON or YAML of the real Operation.
	return plan.WriteText(cmd.ErrOrStderr())
}
