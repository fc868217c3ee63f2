package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	followPoll           = 250 * time.Millisecond
	followRequestTimeout = 10 * time.Second
	// unseenAfter outlasts a change of controller.
	unseenAfter = 30 * time.Second
	// refusedAfter outlasts the moment in which a node's kubeconfig is replaced.
	refusedAfter = time.Minute
)

// operationFollower shows an Operation's steps as they happen. It outlasts an API that is down.
type operationFollower struct {
	// Connect is called again after each error, since an Operation may replace the credential.
	Connect func() (opclient.Client, error)
	Log     io.Writer
}

// Follow returns once the Operation has ended or waits for a person. The error says how to go on.
func (f operationFollower) Follow(ctx context.Context, op *v1alpha1.Operation) (*v1alpha1.Operation, error) {
	client, err := f.Connect()
	if err != nil {
		return op, err
	}
	generation, began, lastHeard := op.Generation, time.Now(), time.Now()
	shown := stepPrinter{out: f.Log, next: op.Status.Current(), begun: -1}
	err = wait.Until(ctx, "Operation "+op.Name, followPoll, nil, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, followRequestTimeout)
		defer cancel()
		latest, err := client.Get(ctx, op.Name)
		switch {
		case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
			return wait.Permanent(fmt.Errorf("someone has deleted Operation %s", op.Name))
		case apierrors.IsUnauthorized(err) && time.Since(lastHeard) > refusedAfter:
			return wait.Permanent(fmt.Errorf("the API no longer accepts this kubeconfig, and Operation %s goes on\nfetch admin.conf from a control-plane node again", op.Name))
		case err != nil:
			if again, err := f.Connect(); err == nil {
				client = again
			}
			return err
		}
		op, lastHeard = latest, time.Now()
		if op.Status.ObservedGeneration < generation && !op.Status.Phase.Ended() {
			if time.Since(began) > unseenAfter {
				shown.note("no controller has taken it up yet: see 'bootlet status'")
			}
			return errors.New("no controller has taken it up")
		}
		shown.show(op.Status)
		if op.Status.Phase == v1alpha1.Running || op.Status.Phase == v1alpha1.Queued {
			return fmt.Errorf("%s\nit goes on: 'bootlet operation status --wait' follows it", op.Status.Message)
		}
		return nil
	})
	return op, cmp.Or(err, op.Err())
}

// stepPrinter prints each step's beginning and end once.
type stepPrinter struct {
	out         io.Writer
	next, begun int
	noted       string
	notedAt     time.Time
}

func (p *stepPrinter) show(s v1alpha1.Status) {
	if s.Phase == v1alpha1.Queued {
		p.note(s.Message)
	}
	for ; p.next < len(s.Steps) && s.Steps[p.next].State != v1alpha1.StatePending; p.next++ {
		step := s.Steps[p.next]
		title := fmt.Sprintf("%d/%d %s", p.next+1, len(s.Steps), step.Name)
		if step.State != v1alpha1.StateRunning {
			mark := map[v1alpha1.State]string{v1alpha1.StateDone: "✓", v1alpha1.StateFailed: "✗", v1alpha1.StateSkipped: "skipped:"}[step.State]
			if !step.StartedAt.IsZero() && step.State != v1alpha1.StateSkipped {
				title += fmt.Sprintf(" (%s)", step.FinishedAt.Sub(step.StartedAt.Time))
			}
			_, _ = fmt.Fprintln(p.out, mark, title)
			continue
		}
		if p.begun != p.next {
			p.begun, p.notedAt = p.next, time.Now()
			_, _ = fmt.Fprintln(p.out, "•", title)
		}
		p.note(ui.FirstLine(step.Message))
		return
	}
}

func (p *stepPrinter) note(text string) {
	const noteEvery = 5 * time.Second
	if text != "" && text != p.noted && time.Since(p.notedAt) > noteEvery {
		p.noted, p.notedAt = text, time.Now()
		_, _ = fmt.Fprintf(p.out, "  %.160s\n", text)
	}
}
