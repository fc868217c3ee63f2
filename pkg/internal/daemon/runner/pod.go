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

// RunPodKubelet is the kubelet pod's command. It enters the host's mount namespace, and competes for the seat with the
// revision that the pod describes.
func RunPodKubelet(ctx context.Context, node nodestate.Node, args []string, log io.Writer) (err error) {
	if os.Getenv(enteredEnv) == "" {
		return enterHost()
	}
	// Go exits on a write to a closed stdout, unless SIGPIPE is handled.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	termination := inheritedFile(terminationEnv)
	output := newLogWriter(log, &unitJournal{})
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
	if err := r.prepareAdoptedNode(ctx); err != nil {
		return err
	}
	desired, err := r.podRevision(ctx, uid, args)
	if err != nil {
		return err
	}
	pod := &podCandidates{runner: r, pod: name, uid: uid, desired: desired}
	checkpoint := node.ProvenKubelets()
	pod.updateRevisions(checkpoint, r.seatDir.Permit())
	if pod.proven != nil {
		r.seatDir.WaitForNoStartingPods(ctx)
	} else {
		r.log.Info("waiting for a permit: see bootlet kubelet status", "version", desired.Version)
	}
	return r.competeForSeat(ctx, runnerKind{
		candidates: func() []seatdir.Candidate {
			if latest, err := node.ProvenKubeletsFile().Read(); err == nil {
				checkpoint = latest
			}
			pod.updateRevisions(checkpoint, r.seatDir.Permit())
			return pod.candidates()
		},
		exitError: func(view seatdir.View) error { return errors.Join(pod.exitError(view.State), r.checkDropIn()) },
	})
}

// candidateFailure returns a candidate's failure if it is quarantined, or if it has failed and another runner's
// kubelet serves. That kubelet can then restart the pod's container.
func candidateFailure(state seat.State, pod seat.Candidate) error {
	record, holder := state.Records[pod.ID], state.Holder
	replaced := holder != nil && holder.Runner != pod.Runner && holder.Phase == seat.Serving
	if record.Quarantined || replaced && record.FailedRunner == pod.Runner && !record.Proven {
		return errors.New(record.Failure)
	}
	return nil
}
