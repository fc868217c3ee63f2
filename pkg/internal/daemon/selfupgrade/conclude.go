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

// seatBeforeFile returns the file with the seat's state from before the trial. It exists once a daemon may have run the new build.
func seatBeforeFile(node nodestate.Node) statefile.File[seat.State] {
	return statefile.File[seat.State]{Dir: statefile.Dir{node.Path(host.TrialDir)}, Name: "seat.json", Version: 1}
}

// Conclude rolls the node back and records why, unless the trial has passed. systemd runs it with the previous
// build after Supervise has ended in any way.
func Conclude(ctx context.Context, node nodestate.Node, log *slog.Logger) error {
	linkErr := host.EndTrial()
	r, err := recordFile(node).Read()
	if errors.Is(err, fs.ErrNotExist) || err == nil && r.Ended {
		return linkErr
	} else if err != nil {
		return errors.Join(linkErr, err)
	}
	err = errors.Join(linkErr, rollBack(ctx, node, r, log))
	// A reboot is not the new build's failure, and it stops every daemon anyway.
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
	if err := host.PruneVersions(append(r.Kept, r.Previous)...); err != nil {
		log.Warn("the failed bootlet stays on the disk", "error", err)
	}
	return errors.Join(err, recordFile(node).Write(r))
}

// rollBack restores the previous build's link and units, restarts the daemons that run the new build, and waits
// for a healthy node. It continues after an error, to restore as much as it can.
func rollBack(ctx context.Context, node nodestate.Node, r upgradeRecord, log *slog.Logger) error {
	var errs []error
	installed, err := Installed()
	moved := err != nil || installed == r.SHA256
	if moved {
		errs = append(errs, host.RefreshUnits(ctx, node), host.UseVersion(r.Previous))
	}
	o, err := newObserver(node, r.candidate())
	if err != nil {
		return errors.Join(append(errs, err)...)
	}
	defer o.runtime.Close()
	before, err := seatBeforeFile(node).Read()
	resetFailures := err == nil
	if !moved && !resetFailures && len(o.daemonsOnTrial(o.observe(ctx))) == 0 {
		return nil
	}
	err = wait.Options{Interval: poll, Timeout: o.handoverTimeout()}.Until(ctx, "bootlet's processes", func(ctx context.Context) error {
		if systemd.ShuttingDown(ctx) {
			return nil
		}
		e := o.observe(ctx)
		left := o.daemonsOnTrial(e)
		err := o.stopAll(ctx, nextToRollBack(left, e), log)
		if resetFailures {
			err = errors.Join(err, o.seatDir.ResetFailures(ctx, before))
		}
		if err == nil && len(left) > 0 && e.healthError() == nil {
			return errors.New(left[0].name + " was still on the new bootlet")
		}
		return cmp.Or(err, e.healthError())
	})
	if err != nil {
		errs = append(errs, err, o.stopAll(ctx, o.daemonsOnTrial(o.observe(ctx)), log))
	}
	return errors.Join(errs...)
}

// daemonsOnTrial returns the daemons that run the new build, or a program that the new build has exec'd.
func (o *observer) daemonsOnTrial(e observation) []daemon {
	return slices.DeleteFunc(slices.Clone(e.daemons), func(r daemon) bool {
		return !r.onCandidate && !host.WasStartedOnTrial(r.process.PID, o.candidate)
	})
}

// nextToRollBack returns the daemons among left to restart now. A proxy that works is restarted last, so that no
// starting kubelet loses the API.
func nextToRollBack(left []daemon, e observation) []daemon {
	if e.apiProblem != "" || len(left) == 1 && e.firstProblem == "" {
		return left
	}
	return slices.DeleteFunc(slices.Clone(left), func(r daemon) bool { return r.name == nodestate.ProxyUnit })
}

// stopAll stops the daemons, so that they restart on the previous build.
func (o *observer) stopAll(ctx context.Context, daemons []daemon, log *slog.Logger) (err error) {
	for _, r := range daemons {
		log.Info("returning to the previous bootlet", "daemon", r.name)
		err = errors.Join(err, o.stopDaemon(ctx, r))
	}
	return err
}
