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

// System is kubelet.service: it offers the checkpointed revision, then the one before it.
func System(ctx context.Context, node nodestate.Node, log io.Writer) error {
	output := newOutput(log)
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
	err = r.run(ctx, role{
		arrival: seat.News{Event: seat.UnitStarted},
		verdict: func(seatdir.View) error { return nil },
		offers: func() []seatdir.Offer {
			if latest, err := node.ProvenKubeletsFile().Read(); err == nil {
				checkpoint = latest
			}
			r.followAdoption()
			return r.systemOffers(checkpoint)
		},
	})
	// ExecStop has gone with the drop-in, and what systemd starts next is a plain kubelet that takes no lock.
	if r.checkAdopted() != nil {
		return errors.Join(err, r.emptySeat(context.WithoutCancel(ctx)))
	}
	return err
}

// renewalPatience bounds how long a slow disk or a held lock delays the kubelet.
const renewalPatience = 5 * time.Second

// renewCertificates comes before any kubelet, which exits at once if its own has expired, and then starts no pod.
func (r *runner) renewCertificates(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, renewalPatience)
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

func (r *runner) systemOffers(checkpoint nodestate.ProvenKubelets) []seatdir.Offer {
	r.binaries.forgetAllBut(func(sha string) bool {
		return slices.ContainsFunc(checkpoint.Revisions, func(runs nodestate.Revision) bool { return runs.SHA256 == sha })
	})
	var whole, damaged []seatdir.Offer
	for _, runs := range checkpoint.Revisions {
		id := runs.ID()
		offer := seatdir.Offer{Runs: runs, Candidate: seat.Candidate{ID: "system/" + id, Runner: r.name, Revision: id, Version: runs.Version}}
		if _, err := r.binaries.path(runs.SHA256); err == nil {
			whole = append(whole, offer)
		} else {
			damaged = append(damaged, offer)
		}
	}
	// With nothing whole, failing to start is how the reason gets known.
	if len(whole) == 0 {
		return damaged
	}
	return whole
}

// Stop is kubelet.service's ExecStop: it ends whichever kubelet has the seat, and keeps the seat empty.
func Stop(ctx context.Context, node nodestate.Node, log io.Writer) error {
	// systemd also runs ExecStop after the runner has died by itself, and then leaves MAINPID unset.
	if os.Getenv("MAINPID") == "" {
		return nil
	}
	r, err := newRunner(node, newOutput(log))
	if err != nil {
		return err
	}
	return r.emptySeat(ctx)
}

func (r *runner) emptySeat(ctx context.Context) error {
	view, err := r.table.Step(ctx, seat.News{Event: seat.UnitStopped})
	if err != nil {
		return err
	}
	return view.Kubelet.End(ctx)
}
