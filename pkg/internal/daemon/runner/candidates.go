package runner

import (
	"errors"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
)

// podCandidates tracks the revisions that one pod's runner may run: the pod's binary and flags, with each config
// that is proven or permitted.
type podCandidates struct {
	*runner
	pod, uid string
	// desired is the pod's binary and flags with the base config. The agent merges the ConfigMaps into it.
	desired nodestate.Revision
	// proven was the node's checkpoint at some time since this runner started. It stays a candidate, as a standby,
	// after another is proven.
	proven *nodestate.Revision
	permit seatdir.Permit
}

// candidateFor returns this pod's candidate for a revision.
func (p *podCandidates) candidateFor(runs nodestate.Revision) seatdir.Candidate {
	return seatdir.Candidate{Runs: runs, Candidate: seat.Candidate{
		ID: seat.PodID(p.uid, runs.ID()), Runner: p.name, Pod: p.pod, Revision: runs.ID(), Version: runs.Version,
	}}
}

// updateRevisions updates the pod's proven and permitted revisions from the node's files. It ignores a permit
// for another pod or program.
func (p *podCandidates) updateRevisions(checkpoint nodestate.ProvenKubelets, permit seatdir.Permit) {
	p.permit = permit
	if permit.PodUID != p.uid || !permit.Runs.SameProgram(p.desired) {
		p.permit = seatdir.Permit{}
	}
	p.hostKubeletPending = p.hostKubeletPending && !checkpoint.IsLast(p.desired.ID()) && !checkpoint.IsLast(p.permit.Runs.ID())
	switch {
	// A node's first kubelet, and one that an adopted host's administrator has installed, need a trial but no permit.
	case p.hostKubeletPending || len(checkpoint.Revisions) == 0:
		p.proven = &p.desired
	case checkpoint.Revisions[0].SameProgram(p.desired):
		p.proven = &checkpoint.Revisions[0]
	}
}

// candidates returns the desired revision, which only the agent reads, then the proven and the permitted one where they exist.
func (p *podCandidates) candidates() []seatdir.Candidate {
	desired := p.candidateFor(p.desired)
	desired.Desired = true
	candidates := []seatdir.Candidate{desired}
	if p.proven != nil {
		candidates = append(candidates, p.candidateFor(*p.proven))
	}
	if p.permit.PodUID != "" && p.permit.Failure == "" && (p.proven == nil || p.proven.ID() != p.permit.Runs.ID()) {
		trial := p.candidateFor(p.permit.Runs)
		trial.Trial = p.permit.Trial
		candidates = append(candidates, trial)
	}
	return candidates
}

// exitError returns the failure with which the pod's container must exit, or nil. A runner that kept running would show as a
// healthy pod. A pod whose new config fails does not exit, and continues with the last good config.
func (p *podCandidates) exitError(state seat.State) error {
	if p.proven == nil {
		if p.permit.Failure != "" {
			return errors.New(p.permit.Failure)
		}
		return nil
	}
	return candidateFailure(state, p.candidateFor(*p.proven).Candidate)
}
