package selfupgrade

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// seatBeforeFile is the seat as the trial found it. It is there once a role may have run on the candidate.
func seatBeforeFile(node nodestate.Node) statefile.File[seat.State] {
	return statefile.File[seat.State]{Dir: statefile.Dir{node.Path(host.TrialDir)}, Name: "seat.json", Version: 1}
}

// Conclude runs on the previous bootlet once the supervisor has ended, in whatever way.
// Unless the trial has passed, it puts the node back and records why.
func Conclude(ctx context.Context, node nodestate.Node, log *slog.Logger) error {
	linkErr := host.EndTrial()
	r, err := recordFile(node).Read()
	if errors.Is(err, fs.ErrNotExist) || err == nil && r.Ended {
		return linkErr
	} else if err != nil {
		return errors.Join(linkErr, err)
	}
	err = errors.Join(linkErr, putBack(ctx, node, r, log))
	// A reboot counts against nothing, and ends every role.
	if systemd.ShuttingDown(ctx) {
		return nil
	}
	r.Ended = true
	r.Failure = cmp.Or(r.Failure, "the trial of the new bootlet was cut short: "+host.TrialUnit+" was stopped or killed")
	if err != nil {
		r.Failure += "\nthe node is still unhealthy after the rollback to its previous bootlet: " + err.Error()
		r.Failure += "\nsee 'bootlet status' and 'journalctl -u " + host.TrialUnit + "'"
	} else {
		r.Failure += "\nthe node runs its previous bootlet; see 'journalctl -u " + host.TrialUnit + "' there"
	}
	if err := host.KeepVersions(append(r.Kept, r.Previous)...); err != nil {
		log.Warn("the failed bootlet stays on the disk", "error", err)
	}
	return errors.Join(err, recordFile(node).Write(r))
}

// putBack goes on after an error: each part that is back is a gain.
func putBack(ctx context.Context, node nodestate.Node, r record, log *slog.Logger) error {
	var errs []error
	installed, err := Installed()
	moved := err != nil || installed == r.SHA256
	if moved {
		errs = append(errs, host.RefreshUnits(ctx, node), host.UseVersion(r.Previous))
	}
	w, err := newWitness(node, r.candidate())
	if err != nil {
		return errors.Join(append(errs, err)...)
	}
	defer w.runtime.Close()
	before, err := seatBeforeFile(node).Read()
	pardon := err == nil
	if !moved && !pardon && len(w.onTrial(w.look(ctx))) == 0 {
		return nil
	}
	err = wait.Options{Interval: poll, Timeout: w.patience()}.Until(ctx, "bootlet's processes", func(ctx context.Context) error {
		if systemd.ShuttingDown(ctx) {
			return nil
		}
		e := w.look(ctx)
		left := w.onTrial(e)
		err := w.endAll(ctx, dueBack(left, e), log)
		if pardon {
			err = errors.Join(err, w.table.Pardon(ctx, before))
		}
		if err == nil && len(left) > 0 && e.well() == nil {
			return errors.New(left[0].name + " was still on the new bootlet")
		}
		return cmp.Or(err, e.well())
	})
	if err != nil {
		errs = append(errs, err, w.endAll(ctx, w.onTrial(w.look(ctx)), log))
	}
	return errors.Join(errs...)
}

// onTrial lists the roles that run the candidate, or whatever that has turned into.
func (w *witness) onTrial(e evidence) []role {
	return slices.DeleteFunc(slices.Clone(e.roles), func(r role) bool {
		return !r.onCandidate && !host.HandedTo(r.process.PID, w.candidate)
	})
}

// dueBack leaves a proxy that works for last, so that no starting kubelet loses the API.
func dueBack(left []role, e evidence) []role {
	if e.offline != "" || len(left) == 1 && e.lack == "" {
		return left
	}
	return slices.DeleteFunc(slices.Clone(left), func(r role) bool { return r.name == nodestate.ProxyUnit })
}

func (w *witness) endAll(ctx context.Context, roles []role, log *slog.Logger) (err error) {
	for _, r := range roles {
		log.Info("returning to the previous bootlet", "role", r.name)
		err = errors.Join(err, w.end(ctx, r))
	}
	return err
}
