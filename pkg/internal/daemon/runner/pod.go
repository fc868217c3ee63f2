package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
)

// Pod is the kubelet pod's command: it offers the revision that the pod describes.
func Pod(ctx context.Context, node nodestate.Node, args []string, log io.Writer) (err error) {
	if os.Getenv(enteredEnv) == "" {
		return enterHost()
	}
	// Go ends a program that writes to a closed stdout, unless the signal is wanted.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	termination := inherited(terminationEnv)
	output := newOutput(log, &unitJournal{})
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
	r, err := newRunner(node, output)
	if err != nil {
		return err
	}
	if err := r.enterAdoption(ctx); err != nil {
		return err
	}
	wish, err := r.podRevision(ctx, uid, args)
	if err != nil {
		return err
	}
	pod := &podOffers{runner: r, pod: name, uid: uid, wish: wish}
	checkpoint := node.ProvenKubelets()
	pod.follow(checkpoint, r.table.Permit())
	if pod.proven != nil {
		r.table.AwaitLull(ctx)
	} else {
		r.log.Info("waiting for a permit: see bootlet kubelet status", "version", wish.Version)
	}
	return r.run(ctx, role{
		offers: func() []seatdir.Offer {
			if latest, err := node.ProvenKubeletsFile().Read(); err == nil {
				checkpoint = latest
			}
			pod.follow(checkpoint, r.table.Permit())
			return pod.list()
		},
		verdict: func(view seatdir.View) error { return errors.Join(pod.verdict(view.State), r.checkAdopted()) },
	})
}

// podVerdict is the failure of a candidate that is quarantined, or whose seat another runner has taken.
func podVerdict(state seat.State, pod seat.Candidate) error {
	record, holder := state.Records[pod.ID], state.Holder
	replaced := holder != nil && holder.Runner != pod.Runner && holder.Phase == seat.Serving
	if record.Quarantined || replaced && record.FailedRunner == pod.Runner && !record.Proven {
		return errors.New(record.Failure)
	}
	return nil
}
