package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	followPoll     = 250 * time.Millisecond
	requestTimeout = 10 * time.Second
	// unseenAfter outlasts a change of controller.
	unseenAfter = 30 * time.Second
	// refusedAfter outlasts the moment in which a node's kubeconfig is replaced.
	refusedAfter = time.Minute
)

// Follower shows an Operation's steps as they happen. It outlasts an API that is down.
type Follower struct {
	// Connect is called again after each error, since an Operation may replace the credential.
	Connect func() (Client, error)
	Log     io.Writer
}

// Follow returns once the Operation has ended or waits for a person. The error says how to go on.
func (f Follower) Follow(ctx context.Context, op *Operation) (*Operation, error) {
	client, err := f.Connect()
	if err != nil {
		return op, err
	}
	generation, began, lastHeard := op.Generation, time.Now(), time.Now()
	shown := steps{out: f.Log, next: op.Status.Current(), begun: -1}
	err = wait.Until(ctx, "Operation "+op.Name, followPoll, nil, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		latest, err := client.Get(ctx, op.Name)
		switch {
		case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
			return wait.Final(fmt.Errorf("someone has deleted Operation %s", op.Name))
		case apierrors.IsUnauthorized(err) && time.Since(lastHeard) > refusedAfter:
			return wait.Final(fmt.Errorf("the API no longer accepts this kubeconfig, and Operation %s goes on\nfetch admin.conf from a control-plane node again", op.Name))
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
		if op.Status.Phase == Running || op.Status.Phase == Queued {
			return fmt.Errorf("%s\nit goes on: 'bootlet operation status --wait' follows it", op.Status.Message)
		}
		return nil
	})
	return op, cmp.Or(err, op.Err())
}

// Err is nil unless the Operation has gone wrong.
func (o *Operation) Err() error {
	switch o.Status.Phase {
	case Failed:
		return fmt.Errorf("the Operation %s has stopped at %s\ngo on with 'bootlet operation retry' or 'skip', or end it with 'bootlet operation abort'", o.Name, o.Status.Message)
	case Refused:
		return errors.New(o.Status.Message)
	case Aborted:
		return fmt.Errorf("the Operation %s was %s", o.Name, o.Status.Message)
	}
	return nil
}

// steps prints each step's beginning and end once.
type steps struct {
	out         io.Writer
	next, begun int
	noted       string
	notedAt     time.Time
}

func (p *steps) show(s Status) {
	if s.Phase == Queued {
		p.note(s.Message)
	}
	for ; p.next < len(s.Steps) && s.Steps[p.next].State != StatePending; p.next++ {
		step := s.Steps[p.next]
		title := fmt.Sprintf("%d/%d %s", p.next+1, len(s.Steps), step.Name)
		if step.State != StateRunning {
			mark := map[State]string{StateDone: "✓", StateFailed: "✗", StateSkipped: "skipped:"}[step.State]
			if !step.StartedAt.IsZero() && step.State != StateSkipped {
				title += fmt.Sprintf(" (%s)", step.FinishedAt.Sub(step.StartedAt.Time))
			}
			_, _ = fmt.Fprintln(p.out, mark, title)
			continue
		}
		if p.begun != p.next {
			p.begun, p.notedAt = p.next, time.Now()
			_, _ = fmt.Fprintln(p.out, "•", title)
		}
		p.note(firstLine(step.Message))
		return
	}
}

func (p *steps) note(text string) {
	const noteEvery = 5 * time.Second
	if text != "" && text != p.noted && time.Since(p.notedAt) > noteEvery {
		p.noted, p.notedAt = text, time.Now()
		_, _ = fmt.Fprintf(p.out, "  %.160s\n", text)
	}
}
