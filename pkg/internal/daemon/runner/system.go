package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/feature/certs"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// RunSystemKubelet is the command of kubelet.service. It competes for the seat with the checkpointed revision, and with
// the one before it as a fallback.
func RunSystemKubelet(ctx context.Context, node nodestate.Node, log io.Writer) error {
	output := newLogWriter(log)
	defer output.flush()
	r, err := newRunner(node, output)
	if err != nil {
		return err
	}
	checkpoint, err := node.ProvenKubeletsFile().Read()
	if err != nil {
		return err
	}
	r.renewCertificates(ctx)
	err = r.competeForSeat(ctx, runnerKind{
		firstEvent: seat.Event{Type: seat.UnitStarted},
		exitError:  func(seatdir.View) error { return nil },
		candidates: func() []seatdir.Candidate {
			if latest, err := node.ProvenKubeletsFile().Read(); err == nil {
				checkpoint = latest
			}
			r.reloadAdoption()
			return r.systemCandidates(checkpoint)
		},
	})
	// Without the drop-in no ExecStop empties the seat, and systemd next starts a plain kubelet that takes no lock.
	if r.checkDropIn() != nil {
		return errors.Join(err, r.emptySeat(context.WithoutCancel(ctx)))
	}
	return err
}

// renewalTimeout bounds how long a slow disk or a held lock delays the kubelet.
const renewalTimeout = 5 * time.Second

// renewCertificates renews the certificates that are due before any kubelet starts. A kubelet whose certificate
// has expired exits at once.
func (r *runner) renewCertificates(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, renewalTimeout)
	defer cancel()
	manager := certs.Manager{Node: r.node, Settings: r.settings}
	renewed, err := wait.Call(ctx, func() ([]string, error) { return manager.RenewDue(ctx) })
	if len(renewed) > 0 {
		r.log.Info("renewed certificates", "paths", renewed)
	}
	if err != nil {
		r.log.Warn("could not renew certificates", "error", err)
	}
}

// systemCandidates returns a candidate for each proven revision whose binary is intact.
func (r *runner) systemCandidates(checkpoint nodestate.ProvenKubelets) []seatdir.Candidate {
	r.binaries.retain(func(sha string) bool {
		return slices.ContainsFunc(checkpoint.Revisions, func(runs nodestate.Revision) bool { return runs.SHA256 == sha })
	})
	var intact, damaged []seatdir.Candidate
	for _, runs := range checkpoint.Revisions {
		id := runs.ID()
		candidate := seatdir.Candidate{
			Runs:      runs,
			Candidate: seat.Candidate{ID: "system/" + id, Runner: r.name, Revision: id, Version: runs.Version},
		}
		if _, err := r.binaries.path(runs.SHA256); err == nil {
			intact = append(intact, candidate)
		} else {
			damaged = append(damaged, candidate)
		}
	}
	// With no intact binary, a failed start is what reports the damage.
	if len(intact) == 0 {
		return damaged
	}
	return intact
}

// StopKubelet is kubelet.service's ExecStop: it ends whichever kubelet has the seat, and keeps the seat empty.
func StopKubelet(ctx context.Context, node nodestate.Node, log io.Writer) error {
	// systemd also runs ExecStop after the runner has died by itself, and then leaves MAINPID unset.
	if os.Getenv("MAINPID") == "" {
		return nil
	}
	r, err := newRunner(node, newLogWriter(log))
	if err != nil {
		return err
	}
	return r.emptySeat(ctx)
}

// emptySeat tells the seat that kubelet.service has stopped, and ends the kubelet that holds it.
func (r *runner) emptySeat(ctx context.Context) error {
	view, err := r.seatDir.Step(ctx, seat.Event{Type: seat.UnitStopped})
	if err != nil {
		return err
	}
	return view.Kubelet.Stop(ctx)
}
