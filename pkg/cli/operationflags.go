package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
)

// followFlags say how a command follows an Operation.
type followFlags struct {
	api     adminAPI
	output  format
	noWait  bool
	timeout time.Duration
}

func (f *followFlags) addTo(cmd *cobra.Command) {
	f.api.addTo(cmd)
	f.output.addTo(cmd)
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "return at once, and leave the Operation to the controller")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "how long to follow it (default until it stops)")
}

func (f *followFlags) connect() (opclient.Client, error) {
	config, err := f.api.restConfig()
	if err != nil {
		return opclient.Client{}, err
	}
	config.Timeout = adminRequestTimeout
	return opclient.New(config)
}

func (f *followFlags) await(cmd *cobra.Command, op *v1alpha1.Operation) (*v1alpha1.Operation, error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), cmp.Or(max(f.timeout, 0), math.MaxInt64))
	defer cancel()
	return operationFollower{Connect: f.connect, Log: cmd.ErrOrStderr()}.Follow(ctx, op)
}

// follow shows the steps as they happen, and then how the Operation stands.
func (f *followFlags) follow(cmd *cobra.Command, op *v1alpha1.Operation) (err error) {
	if !f.noWait {
		op, err = f.await(cmd, op)
	}
	switch {
	case f.output != "text":
		return errors.Join(err, f.output.print(cmd.OutOrStdout(), op))
	case err != nil:
		return err
	case f.noWait:
		cmd.Printf("Operation %s is the controller's now: 'bootlet operation status --wait' follows it\n", op.Name)
	case op.Status.Phase == v1alpha1.Paused:
		cmd.Printf("Operation %s is paused %s\ngo on with 'bootlet operation step' or 'resume'\n", op.Name, op.Status.Message)
	default:
		cmd.Printf("Operation %s: %s\n", op.Name, op.Status.Message)
	}
	return nil
}

// startFlags are those of every command that makes an Operation.
type startFlags struct {
	followFlags
	dryRun, step, yes bool
}

func (f *startFlags) addTo(cmd *cobra.Command) {
	f.followFlags.addTo(cmd)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the controller's plan, and change nothing")
	cmd.Flags().BoolVar(&f.step, "step", false, "pause after the first step; 'bootlet operation step' takes each further one")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask, even on a terminal")
}

// start shows the plan and makes the Operation. Where that very job is under way already, it follows that.
// prepare, if set, runs once the plan is accepted.
func (f *startFlags) start(cmd *cobra.Command, prefix string, job v1alpha1.Job, prepare func() error) error {
	client, err := f.connect()
	if err != nil {
		return err
	}
	all, err := client.List(cmd.Context())
	if err != nil {
		return fmt.Errorf("cannot list the cluster's Operations: %w\ncheck that the API is up, and that the kubeconfig is an administrator's", err)
	}
	if turn := operation.Turn(all); turn != nil && !f.dryRun {
		running, _, err := client.WithConfig(cmd.Context(), turn.Spec.Job)
		if err != nil && !errors.Is(err, opclient.ErrConfigSecret) {
			return err
		}
		if !running.Same(job) {
			return fmt.Errorf("the Operation %s is %s, and one runs at a time\nsee it with 'bootlet operation status', or end it with 'bootlet operation abort'", turn.Name, cmp.Or(turn.Status.Phase, v1alpha1.Queued))
		}
		return f.follow(cmd, turn)
	}
	if err := f.showPlan(cmd, client, prefix, job); err != nil || f.dryRun {
		return err
	}
	if file, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(file.Fd())) && !f.yes {
		if err := ask(cmd, "Go on?", "the Operation"); err != nil {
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
	op, err := client.Create(cmd.Context(), prefix, spec)
	if err != nil {
		return err
	}
	return f.follow(cmd, op)
}

func (f *startFlags) showPlan(cmd *cobra.Command, client opclient.Client, prefix string, job v1alpha1.Job) error {
	plan, err := client.Create(cmd.Context(), prefix+"-plan", v1alpha1.Spec{Job: job, DryRun: true})
	if err != nil {
		return err
	}
	defer func() { _ = client.Delete(context.WithoutCancel(cmd.Context()), plan.Name) }() // one that stays does nothing
	if plan, err = f.await(cmd, plan); err != nil {
		return err
	}
	if err := operation.CheckController(plan); err != nil {
		return err
	}
	if job.Upgrade != nil && len(job.Upgrade.Config) > 0 {
		if plan.Status.Changes, err = client.Changes(cmd.Context(), *job.Upgrade); err != nil {
			return fmt.Errorf("cannot compare the file with the cluster's settings: %w", err)
		}
	}
	if f.dryRun {
		return f.output.print(cmd.OutOrStdout(), plan)
	} else if f.output == "text" {
		return plan.WriteText(cmd.OutOrStdout())
	}
	return plan.WriteText(cmd.ErrOrStderr())
}
