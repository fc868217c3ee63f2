package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	operationPollInterval   = 250 * time.Millisecond
	operationRequestTimeout = 10 * time.Second
	// noControllerWarningAfter is longer than a change of the controller's leader takes.
	noControllerWarningAfter = 30 * time.Second
	// unauthorizedTimeout is longer than it takes to replace a node's kubeconfig.
	unauthorizedTimeout = time.Minute
)

// operationFlags are the flags of every command that reads an Operation or waits for one.
type operationFlags struct {
	kubeconfig kubeconfigFlag
	output     outputFlag
	noWait     bool
	timeout    time.Duration
	// client is set by connect.
	client opclient.Client
}

func (f *operationFlags) addTo(cmd *cobra.Command) {
	f.kubeconfig.addTo(cmd)
	f.output.addTo(cmd)
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "return at once, and leave the Operation to the controller")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "how long to wait for the Operation (default until it stops)")
}

// connect loads the kubeconfig and sets f.client. After an error, the previous client stays.
func (f *operationFlags) connect() error {
	config, err := f.kubeconfig.restConfig()
	if err != nil {
		return err
	}
	config.Timeout = adminRequestTimeout
	client, err := opclient.New(config)
	if err == nil {
		f.client = client
	}
	return err
}

// waitAndPrint waits for the Operation, unless --no-wait is given, and then prints its state.
func (f *operationFlags) waitAndPrint(cmd *cobra.Command, op *v1alpha1.Operation) (err error) {
	if !f.noWait {
		op, err = f.waitForOperation(cmd, op)
	}
	if op.Status.TakenBackBy != "" && !f.noWait {
		err = errors.Join(err, f.followRollback(cmd, op.Status.TakenBackBy))
	}
	switch {
	case !f.output.isText():
		return errors.Join(err, f.output.print(op))
	case err != nil:
		return err
	case f.noWait:
		cmd.Printf("Operation %s runs in the background: 'bootlet operation status --wait' follows it\n", op.Name)
	case op.Status.IsHeld():
		cmd.Printf("Operation %s is held %s\nfinish with 'bootlet operation resume', or go back with 'bootlet operation rollback'\n",
			op.Name, op.Status.Message)
	case op.Status.Phase == v1alpha1.Paused:
		cmd.Printf("Operation %s is paused %s\ncontinue with 'bootlet operation step' or 'resume'\n", op.Name, op.Status.Message)
	default:
		cmd.Printf("Operation %s: %s\n", op.Name, op.Status.Message)
	}
	return nil
}

// followRollback waits for the Operation that takes back the one that a command was waiting for.
func (f *operationFlags) followRollback(cmd *cobra.Command, name string) error {
	cmd.PrintErrf("Operation %s takes it back:\n", name)
	rollback, err := f.waitForOperation(cmd, &v1alpha1.Operation{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1}})
	if err == nil && rollback.Status.Phase == v1alpha1.Succeeded {
		return errors.New("the rollback has succeeded")
	}
	return err
}

// waitForOperation prints an Operation's steps as they run, until it ends, fails or pauses. It retries while the API is down.
// It returns the Operation as it was last read, also together with an error.
func (f *operationFlags) waitForOperation(cmd *cobra.Command, op *v1alpha1.Operation) (*v1alpha1.Operation, error) {
	generation := op.Generation
	began, lastRead := time.Now(), time.Now()
	printer := stepPrinter{out: cmd.ErrOrStderr(), next: op.Status.CurrentStep(), started: -1}
	poll := wait.Options{Interval: operationPollInterval, Timeout: f.timeout}
	err := poll.Until(cmd.Context(), "Operation "+op.Name, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, operationRequestTimeout)
		defer cancel()
		latest, err := f.client.Get(ctx, op.Name)
		switch {
		case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
			return wait.Permanent(fmt.Errorf("someone has deleted Operation %s", op.Name))
		case apierrors.IsUnauthorized(err) && time.Since(lastRead) > unauthorizedTimeout:
			return wait.Permanent(hint.Errorf("the API no longer accepts this kubeconfig, and Operation %s continues", op.Name).
				Fix("fetch admin.conf from a control-plane node again"))
		case err != nil:
			_ = f.connect() // the Operation may have replaced the credential
			return err
		}
		op, lastRead = latest, time.Now()
		if op.Status.ObservedGeneration < generation && !op.Status.Phase.Ended() {
			if time.Since(began) > noControllerWarningAfter {
				printer.printMessage("no controller has observed it yet: see 'bootlet status'")
			}
			return errors.New("no controller has observed it")
		}
		printer.printSteps(op.Status)
		if op.Status.Phase == v1alpha1.Running || op.Status.Phase == v1alpha1.Queued {
			return hint.Errorf("%s", op.Status.Message).Fix("it continues: 'bootlet operation status --wait' follows it")
		}
		return nil
	})
	return op, cmp.Or(err, op.Err())
}

// stepPrinter prints the start and the end of each of an Operation's steps once.
type stepPrinter struct {
	out io.Writer
	// next is the index of the first step whose end is not printed yet, and started that of the last one whose start is.
	next, started int
	lastMessage   string
	lastPrinted   time.Time
}

// printSteps prints the steps that have ended or started since the last call.
func (p *stepPrinter) printSteps(s v1alpha1.Status) {
	if s.Phase == v1alpha1.Queued {
		p.printMessage(s.Message)
	}
	marks := map[v1alpha1.State]string{v1alpha1.StateDone: "✓", v1alpha1.StateFailed: "✗", v1alpha1.StateSkipped: "skipped:"}
	for ; p.next < len(s.Steps) && s.Steps[p.next].State != v1alpha1.StatePending; p.next++ {
		step := s.Steps[p.next]
		title := fmt.Sprintf("%d/%d %s", p.next+1, len(s.Steps), step.Name)
		if step.State == v1alpha1.StateRunning {
			if p.started != p.next {
				p.started, p.lastPrinted = p.next, time.Now()
				_, _ = fmt.Fprintln(p.out, "•", title)
			}
			p.printMessage(ui.FirstLine(step.Message))
			return
		}
		if !step.StartedAt.IsZero() && step.State != v1alpha1.StateSkipped {
			title += fmt.Sprintf(" (%s)", step.FinishedAt.Sub(step.StartedAt.Time))
		}
		_, _ = fmt.Fprintln(p.out, marks[step.State], title)
	}
}

// printMessage prints what the Operation waits for, if that has changed, and at most once in five seconds.
func (p *stepPrinter) printMessage(message string) {
	if message != "" && message != p.lastMessage && time.Since(p.lastPrinted) > 5*time.Second {
		p.lastMessage, p.lastPrinted = message, time.Now()
		_, _ = fmt.Fprintf(p.out, "  %.160s\n", message)
	}
}
