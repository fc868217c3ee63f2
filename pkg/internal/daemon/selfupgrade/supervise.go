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

// standbyPeriod is the trial period of the last stage. It is short, since a runner on standby does all its work at its start.
const standbyPeriod = 2 * time.Second

// supervisor runs the stages of a trial.
type supervisor struct {
	*observer
	log     *slog.Logger
	checker buildChecker
	trial   trial
	// last is the observation with which the last stage passed.
	last observation
}

// Supervise runs the trial of a new build, and records the result. It is the command of host.TrialUnit. It never
// rolls back: Conclude does that.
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
		return err // an interruption is not the new build's failure
	default:
		r.Failure = err.Error()
	}
	return errors.Join(err, recordFile(node).Write(r))
}

// supervise takes the host's lock, copies the new build into place, and runs the stages of its trial.
func supervise(ctx context.Context, node nodestate.Node, r upgradeRecord, binary string, log *slog.Logger) error {
	o, err := newObserver(node, r.candidate())
	if err != nil {
		return err
	}
	defer o.runtime.Close()
	unlock, err := host.LockDespiteTrial(ctx, node, o.handoverTimeout())
	if err != nil {
		return err
	}
	defer unlock()
	if added, err := host.AddVersion(binary); err != nil {
		return fmt.Errorf("copy the new bootlet to %s: %w", nodestate.BinDir, err)
	} else if added != r.candidate() {
		return fmt.Errorf("%s changed while it was read", binary)
	}
	deadline := o.settings.Seat.TrialDeadline.Duration
	s := &supervisor{observer: o, log: log, checker: buildChecker{r.candidate(), r.Previous, host.TrialDir, deadline}}
	if err := s.waitHealthy(ctx); err != nil {
		return hint.Errorf("the new bootlet was not tried: %w", err).Fix("fix what 'bootlet status' shows, then try again")
	}
	s.trial = trial{offlineTimeout: deadline / 2, fallbacks: s.last.fallbacks}
	for _, step := range []func(context.Context) error{s.checkCandidate, s.tryServices, s.tryRunner, s.install} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("bootlet %.12s failed its trial: %w", r.SHA256, err)
		}
	}
	if err := host.PruneVersions(r.Previous); err != nil {
		log.Warn("older bootlets stay on the disk", "error", err)
	}
	return nil
}

// waitHealthy waits for a healthy node first, so that existing faults are not blamed on the new build. The node may have just booted.
func (s *supervisor) waitHealthy(ctx context.Context) error {
	options := wait.Options{Interval: poll, Timeout: 2 * s.handoverTimeout()}
	return options.Until(ctx, "the node to be healthy", func(ctx context.Context) error {
		s.last = s.observe(ctx)
		return s.last.healthError()
	})
}

func (s *supervisor) checkCandidate(ctx context.Context) error {
	return s.checker.checkCommands(ctx, s.settings.Name)
}

// tryServices restarts the proxy and the agent on the new build. It is the first stage, since a failure here
// costs no change of kubelets.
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
	if err := seatBeforeFile(s.node).Write(s.seatDir.Read().State); err != nil {
		return err
	}
	if err := host.BeginTrial(s.candidate); err != nil {
		return err
	}
	return s.runStage(ctx, stage{deadline: s.settings.Seat.TrialDeadline.Duration}, func(r daemon) bool {
		return r.name == nodestate.ProxyUnit || r.name == nodestate.AgentUnit
	})
}

// tryRunner restarts the kubelet pod's runner on the new build. The system kubelet, still on the previous build,
// starts its container again.
func (s *supervisor) tryRunner(ctx context.Context) error {
	s.seatDir.WaitForNoStartingPods(ctx)
	return s.runStage(ctx, stage{period: s.settings.Seat.TrialPeriod.Duration, deadline: s.handoverTimeout()}, func(r daemon) bool {
		return r.container != "" && r.process.PID != 0
	})
}

// install makes the new build the node's bootlet, and restarts the system kubelet and each unit that has changed. The
// link moves before the units are written: old units work with a new build, but not the reverse.
func (s *supervisor) install(ctx context.Context) error {
	before := map[string]string{}
	for _, unit := range s.units() {
		before[unit] = host.UnitText(unit)
	}
	if err := host.UseVersion(s.candidate); err != nil {
		return err
	}
	if _, err := s.checker.run(ctx, s.candidate, "internal", WriteUnitsCommand); err != nil {
		return fmt.Errorf("it could not write its units: %w", err)
	}
	return s.runStage(ctx, stage{period: standbyPeriod, deadline: s.settings.Seat.TrialDeadline.Duration}, func(r daemon) bool {
		return r.name == nodestate.KubeletUnit || r.container == "" && host.UnitText(r.name) != before[r.name]
	})
}

// runStage stops the chosen daemons, so that they restart on the new build, and waits until the stage passes or fails.
func (s *supervisor) runStage(ctx context.Context, next stage, chosen func(daemon) bool) error {
	daemons := slices.DeleteFunc(slices.Clone(s.last.daemons), func(r daemon) bool { return !chosen(r) })
	for _, r := range daemons {
		s.log.Info("moving to the new bootlet", "daemon", r.name)
		if err := s.stopDaemon(ctx, r); err != nil {
			return err
		}
	}
	s.trial = s.trial.beginStage(next, seatdir.Now(), daemons...)
	return wait.Until(ctx, "the result of the trial", poll, nil, func(ctx context.Context) error {
		var v trialResult
		s.last = s.observe(ctx)
		s.trial, v = s.trial.evaluate(s.last, seatdir.Now())
		switch {
		case v.failure != "":
			culprit, _ := s.last.daemonNamed(v.culprit)
			return wait.Permanent(errors.New(v.failure + s.logTail(ctx, culprit)))
		case !v.passed:
			return errors.New("the trial is still running")
		}
		return nil
	})
}
