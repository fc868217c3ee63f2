package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
)

// probeRun is a run of the probe pod, under the kubelet of one term in the seat.
type probeRun struct {
	term    seat.Instant
	cancel  context.CancelFunc
	results chan checks.Results
}

// podResults returns the results of a run under the seat's holder, once. Until they are there it starts a run if none is under way,
// and returns nil. They are empty if no run can start. control is the holder's predecessor, or the holder itself.
func (a *agent) podResults(ctx context.Context, view seatdir.View, control nodestate.Revision) checks.Results {
	if a.probe != nil && a.probe.term != view.Holder.Term {
		a.probe.cancel()
		a.probe = nil
	}
	if a.probe == nil {
		host, err := a.healthHost()
		running, listed := view.HolderRevision()
		if err != nil || !listed {
			return checks.Results{}
		}
		ctx, cancel := context.WithCancel(ctx)
		run := &probeRun{term: view.Holder.Term, cancel: cancel, results: make(chan checks.Results, 1)}
		go func() {
			defer a.trialDue.Raise()
			defer cancel()
			run.results <- health.ProbePod{Host: host, Runtime: a.runtime}.Run(ctx, running, control)
		}()
		a.probe = run
	}
	select {
	case results := <-a.probe.results:
		a.probe = nil
		return results
	default:
		return nil
	}
}

// setComparison stores the comparison of the current attempt.
func (a *agent) setComparison(comparison rollout.Comparison) error {
	a.rollout.attempt.Checks = comparison
	return attemptFile(a.node).Write(a.rollout.attempt)
}

// comparison returns the comparison for the node's current trial, which is empty if its attempt has not begun.
func (a *agent) comparison() rollout.Comparison {
	if a.rollout.attempt.Trial != a.rollout.record.Trial {
		return rollout.Comparison{}
	}
	return a.rollout.attempt.Checks
}

// takeBaseline runs the probe pod under the kubelet that a trial will replace, and reports whether that is done.
func (a *agent) takeBaseline(ctx context.Context, view seatdir.View, proven nodestate.Revision) (done bool) {
	comparison := &a.rollout.attempt.Checks
	if comparison.HasBaseline || comparison.Unstarted > 0 && time.Since(a.probedAt) < trialPoll {
		return comparison.HasBaseline
	}
	// While no proven kubelet serves, a run has no results.
	results := checks.Results{}
	if isServing(view) && view.Holder.Revision == proven.ID() {
		results = a.podResults(ctx, view, proven)
	}
	if results == nil {
		return false
	}
	*comparison, a.probedAt = comparison.WithBaseline(results), time.Now()
	if others := results.With(checks.Failing, checks.Unknown); comparison.HasBaseline && len(others) > 0 {
		a.log.Info("the trial leaves out what does not pass before it", "checks", others.String())
	}
	return comparison.HasBaseline
}

func isServing(view seatdir.View) bool {
	return view.Holder != nil && view.Holder.Phase == seat.Serving
}

// compareInTrial runs the probe pod under the kubelet on trial until a run has no regression, and adds the outcome to observed.
func (a *agent) compareInTrial(ctx context.Context, view seatdir.View, predecessor nodestate.Revision, observed *seat.TrialObservation) {
	comparison := a.comparison()
	// A kubelet's first seconds say little: it is busy with the pods that it has found.
	if comparison.NeedsRun() && observed.Up >= a.settings.Seat.TrialPeriod.Duration/3 && time.Since(a.probedAt) >= trialPoll/2 {
		if results := a.podResults(ctx, view, predecessor); len(results) > 0 {
			comparison, a.probedAt = comparison.WithRun(results, a.rollout.attempt.Expected), time.Now()
			a.rollout.attempt.Checks = comparison
		}
	}
	observed.Unchecked, observed.KeepsFailing = comparison.NeedsRun(), comparison.KeepsFailing()
	if len(comparison.Regressions) > 0 {
		observed.Regression = harmMessage(comparison)
	}
}

func harmMessage(comparison rollout.Comparison) string {
	return "harms pods: " + comparison.Regressions.Rejection()
}

// compareAfterTrial runs the probe pod in a kubelet's probation, and under the predecessor of a suspect. It returns the time until
// it must be called again.
func (a *agent) compareAfterTrial(ctx context.Context, view seatdir.View, checkpoint nodestate.ProvenKubelets) (time.Duration, error) {
	comparison, record := a.comparison(), a.rollout.record
	onProbation := record.Progress.Tried && record.Progress.Failure == "" && len(comparison.Passed) > 0 &&
		time.Since(record.PassedAt) < a.settings.Seat.FailureWindow.Duration && len(checkpoint.Revisions) > 1
	switch {
	case !isServing(view) || len(checkpoint.Revisions) == 0:
	case comparison.Suspect == view.Holder.Revision:
		return trialPoll, a.endProbation(ctx, view, comparison)
	case comparison.Suspect != "":
		return trialPoll, a.recheckPredecessor(ctx, view, checkpoint.Revisions[0])
	case onProbation && checkpoint.IsLast(view.Holder.Revision):
		return a.advanceProbation(ctx, view, checkpoint.Revisions[1])
	}
	return recheckEvery, nil
}

// advanceProbation runs the probe pod if a run is due, and makes the holder a suspect if a check keeps failing.
// The holder keeps the seat if the node's pods would no longer fit its predecessor.
func (a *agent) advanceProbation(ctx context.Context, view seatdir.View, predecessor nodestate.Revision) (time.Duration, error) {
	comparison, passedAt := a.comparison(), a.rollout.record.PassedAt
	due := passedAt.Add(comparison.NextProbationRun(max(0, a.probedAt.Sub(passedAt)), a.settings.Seat.TrialPeriod.Duration))
	if time.Now().Before(due) {
		return time.Until(due), nil
	}
	results := a.podResults(ctx, view, predecessor)
	if len(results) == 0 {
		return trialPoll, nil
	}
	a.probedAt = time.Now()
	load, err := a.readNodeLoad(ctx)
	if err != nil {
		return trialPoll, nil // this run does not count: the API or the runtime is down
	}
	// The probe pod is not tried on such a node.
	if load.NotReadyFor(time.Now()) >= a.settings.Seat.TrialDeadline.Duration {
		results = checks.Results{checks.PodStart.From(errors.New("the kubelet reports that the node is not Ready"))}
	}
	comparison = comparison.WithRun(results, a.rollout.attempt.Expected)
	if !comparison.KeepsFailing() {
		return 0, a.setComparison(comparison)
	}
	running, _ := view.HolderRevision()
	if noRoom := load.CheckPodsFit(running, predecessor); noRoom != nil {
		a.rollout.attempt.Checks = comparison
		return 0, a.blameSuspect("; the node does not go back, since " + noRoom.Error())
	}
	comparison.Suspect = view.Holder.Revision
	return 0, a.setComparison(comparison)
}

// endProbation takes the seat from a suspect. It first drops the revision from the checkpoint, and waits until the system kubelet's
// runner has read that, or the fallback would be the same kubelet.
func (a *agent) endProbation(ctx context.Context, view seatdir.View, comparison rollout.Comparison) error {
	a.provenKubeletsLock.Lock()
	remaining := a.node.ProvenKubelets().Without(comparison.Suspect)
	err := a.node.ProvenKubeletsFile().Write(remaining)
	a.provenKubeletsLock.Unlock()
	if remaining.Has(comparison.Suspect) {
		return errors.Join(err, a.blameSuspect("; the node has no earlier kubelet to go back to"))
	}
	isStale := func(c seatdir.Candidate) bool { return !c.SelfHosted() && c.Revision == comparison.Suspect }
	if err != nil || slices.ContainsFunc(view.Candidates, isStale) {
		return err
	}
	_, err = a.seatDir.Step(ctx, seat.Event{Type: seat.FailedProbation, Term: view.Holder.Term, Detail: harmMessage(comparison)})
	return err
}

// recheckPredecessor runs the probe pod under the kubelet that has the seat back. Then it fails the change, or gives it a new trial.
func (a *agent) recheckPredecessor(ctx context.Context, view seatdir.View, predecessor nodestate.Revision) error {
	if seatdir.Now().Since(view.Holder.Since) < trialPoll || time.Since(a.probedAt) < trialPoll {
		return nil
	}
	results := a.podResults(ctx, view, predecessor)
	if results == nil {
		return nil
	}
	a.probedAt = time.Now()
	comparison, verdict := a.comparison().WithRecheck(results)
	switch verdict {
	case rollout.Blamed:
		return a.blameSuspect("")
	case rollout.Excused:
		a.log.Info("the change may not be the cause, so it gets a new trial", "checks", a.comparison().Regressions.String())
		a.rollout.record = a.rollout.record.WithNewTrial(time.Now())
		a.rollout.record.Baseline = comparison.Passed
		a.rollout.attempt = newAttempt(a.rollout.record)
	}
	return a.setComparison(comparison)
}

// blameSuspect records that the change has failed on this node, which stops its rollout.
func (a *agent) blameSuspect(note string) error {
	a.rollout.record = a.rollout.record.WithFailure("the new kubelet "+harmMessage(a.comparison())+note, a.rollout.attempt.Retry)
	return errors.Join(rolloutFile(a.node).Write(a.rollout.record), a.setComparison(rollout.Comparison{}))
}
