package selfupgrade

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// standbyPeriod is short, since a runner on standby does all that it does at its start.
const standbyPeriod = 2 * time.Second

type supervisor struct {
	*witness
	log      *slog.Logger
	examiner examiner
	trial    trial
	// last is the evidence on which the last stage passed.
	last evidence
}

// Supervise is host.TrialUnit's command. It only goes forward: Conclude, which systemd runs however it ends, goes back.
func Supervise(ctx context.Context, node nodestate.Node, binary, attempt string, log *slog.Logger) error {
	sha, err := fsutil.SHA256(binary)
	if err != nil {
		return err
	}
	r, err := recordFor(node, sha, attempt)
	if err != nil || r.Ended || r.Failure != "" {
		return err
	}
	if err = recordFile(node).Write(r); err == nil {
		err = supervise(ctx, node, r, binary, log)
	}
	switch {
	case err == nil:
		log.Info("the new bootlet is installed", "path", r.candidate())
		r.Ended = true
	case ctx.Err() != nil || systemd.ShuttingDown(ctx):
		return err // that is no fault of the candidate's
	default:
		r.Failure = err.Error()
	}
	return errors.Join(err, recordFile(node).Write(r))
}

func supervise(ctx context.Context, node nodestate.Node, r record, binary string, log *slog.Logger) error {
	w, err := newWitness(node, r.candidate())
	if err != nil {
		return err
	}
	defer w.runtime.Close()
	unlock, err := host.LockDespiteTrial(ctx, node, w.patience())
	if err != nil {
		return err
	}
	defer unlock()
	if added, err := host.AddVersion(binary); err != nil {
		return fmt.Errorf("copy the new bootlet to %s: %w", nodestate.BinDir, err)
	} else if added != r.candidate() {
		return fmt.Errorf("%s changed while it was read", binary)
	}
	deadline := w.settings.Seat.TrialDeadline.Duration
	s := &supervisor{witness: w, log: log, examiner: examiner{r.candidate(), r.Previous, host.TrialDir, deadline}}
	if err := s.awaitWell(ctx); err != nil {
		return hint.Errorf("the new bootlet was not tried: %w", err).Fix("fix what 'bootlet status' shows, then try again")
	}
	s.trial = trial{offlineLimit: deadline / 2, fallbacks: s.last.fallbacks}
	for _, step := range []func(context.Context) error{s.checkCandidate, s.tryServices, s.tryRunner, s.install} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("bootlet %.12s failed its trial: %w", r.SHA256, err)
		}
	}
	if err := host.KeepVersions(r.Previous); err != nil {
		log.Warn("older bootlets stay on the disk", "error", err)
	}
	return nil
}

// awaitWell keeps what is wrong already from being laid at the candidate's door. The node may have just booted.
func (s *supervisor) awaitWell(ctx context.Context) error {
	return wait.Options{Interval: poll, Timeout: 2 * s.patience()}.Until(ctx, "the node to be healthy", func(ctx context.Context) error {
		s.last = s.look(ctx)
		return s.last.well()
	})
}

func (s *supervisor) checkCandidate(ctx context.Context) error {
	return s.examiner.check(ctx, s.settings.Name)
}

// tryServices comes first: a build that fails here has cost no change of kubelets.
func (s *supervisor) tryServices(ctx context.Context) error {
	local, err := report.File(s.node).Read()
	if err != nil {
		return err
	}
	for _, c := range local.Checkpoints {
		if c.ServedBy != report.ByNobody {
			s.served = append(s.served, c.Name)
		}
	}
	if err := seatBeforeFile(s.node).Write(s.table.Look().State); err != nil {
		return err
	}
	if err := host.BeginTrial(s.candidate); err != nil {
		return err
	}
	return s.move(ctx, stage{deadline: s.settings.Seat.TrialDeadline.Duration}, func(r role) bool {
		return r.name == nodestate.ProxyUnit || r.name == nodestate.AgentUnit
	})
}

// tryRunner has the system kubelet, still on the previous bootlet, start the pod's container again.
func (s *supervisor) tryRunner(ctx context.Context) error {
	s.table.AwaitLull(ctx)
	return s.move(ctx, stage{period: s.settings.Seat.TrialPeriod.Duration, deadline: s.patience()}, func(r role) bool {
		return r.container != "" && r.process.PID != 0
	})
}

// install moves the link before the units are written: old units suit a new bootlet, but not the reverse.
func (s *supervisor) install(ctx context.Context) error {
	before := map[string]string{}
	for _, unit := range s.units() {
		before[unit] = host.UnitText(unit)
	}
	if err := host.UseVersion(s.candidate); err != nil {
		return err
	}
	if _, err := s.examiner.run(ctx, s.candidate, "internal", WriteUnitsRole); err != nil {
		return fmt.Errorf("it could not write its units: %w", err)
	}
	return s.move(ctx, stage{period: standbyPeriod, deadline: s.settings.Seat.TrialDeadline.Duration}, func(r role) bool {
		return r.name == nodestate.KubeletUnit || r.container == "" && host.UnitText(r.name) != before[r.name]
	})
}

// move ends the chosen roles, so that they start on the candidate, and waits for the stage's verdict.
func (s *supervisor) move(ctx context.Context, next stage, chosen func(role) bool) error {
	roles := slices.DeleteFunc(slices.Clone(s.last.roles), func(r role) bool { return !chosen(r) })
	for _, r := range roles {
		s.log.Info("moving to the new bootlet", "role", r.name)
		if err := s.end(ctx, r); err != nil {
			return err
		}
	}
	s.trial = s.trial.enter(next, seatdir.Now(), roles...)
	return wait.Until(ctx, "a verdict", poll, nil, func(ctx context.Context) error {
		var v verdict
		s.last = s.look(ctx)
		s.trial, v = s.trial.judge(s.last, seatdir.Now())
		switch {
		case v.failure != "":
			culprit, _ := s.last.role(v.culprit)
			return wait.Permanent(errors.New(v.failure + s.lastWords(ctx, culprit)))
		case !v.passed:
			return errors.New("the trial goes on")
		}
		return nil
	})
}
