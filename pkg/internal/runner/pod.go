package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/bootlet/bootlet/pkg/internal/seat"
	"github.com/bootlet/bootlet/pkg/internal/seattable"
)

// Pod is the kubelet pod's command: it offers the revision that the pod describes.
func Pod(ctx context.Context, args []string, log io.Writer) (err error) {
	if os.Getenv(enteredEnv) == "" {
		return enterHost()
	}
	// Go ends a program that writes to a closed stdout, unless the signal is wanted.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	termination, output := inherited(terminationEnv), newOutput(log, &unitJournal{})
	defer func() {
		output.flush()
		if err != nil && termination != nil {
			_, _ = termination.WriteString(err.Error())
		}
	}()

	name, uid := os.Getenv("POD_NAME"), os.Getenv("POD_UID")
	if name == "" || uid == "" {
		return errors.New("POD_NAME and POD_UID must be set from the pod's metadata")
	}
	r, err := newRunner(output)
	if err != nil {
		return err
	}
	if err := r.enterAdoption(ctx); err != nil {
		return err
	}
	candidate := seat.Candidate{ID: seat.PodID(uid), Runner: r.name, Pod: name}
	runs, err := r.podRevision(ctx, args)
	if err != nil {
		return err
	}
	candidate.Revision, candidate.Version = runs.ID(), runs.Version
	r.awaitLull(ctx)
	return r.run(ctx, role{
		offers: func() []seattable.Offer { return []seattable.Offer{{Candidate: candidate, Runs: runs}} },
		verdict: func(view seattable.View) error {
			return errors.Join(podVerdict(view.State, candidate), r.checkAdopted())
		},
	})
}

// podVerdict ends the container after a failure, once another kubelet is there to start it
// again. A runner that lived on would show as a healthy pod.
func podVerdict(state seat.State, pod seat.Candidate) error {
	record, holder := state.Records[pod.ID], state.Holder
	replaced := holder != nil && holder.Runner != pod.Runner && holder.Phase == seat.Serving
	if record.Quarantined || replaced && record.FailedRunner == pod.Runner && !record.Proven {
		return errors.New(record.Failure)
	}
	return nil
}
