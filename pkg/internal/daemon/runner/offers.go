package runner

import (
	"errors"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
)

// podOffers is what one pod's runner may run: its own binary and flags, with each config that is proven or permitted.
type podOffers struct {
	*runner
	pod, uid string
	// wish has the node's base config. The agent adds what the ConfigMaps say.
	wish nodestate.Revision
	// proven was the node's checkpoint at some time in this runner's life. It stays on offer, as a standby, once it no longer is.
	proven *nodestate.Revision
	permit seatdir.Permit
}

func (p *podOffers) offer(runs nodestate.Revision) seatdir.Offer {
	return seatdir.Offer{Runs: runs, Candidate: seat.Candidate{
		ID: seat.PodID(p.uid, runs.ID()), Runner: p.name, Pod: p.pod, Revision: runs.ID(), Version: runs.Version,
	}}
}

func (p *podOffers) follow(checkpoint nodestate.ProvenKubelets, permit seatdir.Permit) {
	p.permit = permit
	if permit.PodUID != p.uid || !permit.Runs.SameProgram(p.wish) {
		p.permit = seatdir.Permit{}
	}
	p.hostAsks = p.hostAsks && !checkpoint.Is(p.wish.ID()) && !checkpoint.Is(p.permit.Runs.ID())
	switch {
	// What the host's own administrator has put in place needs a trial, but no permit.
	case p.hostAsks || len(checkpoint.Revisions) == 0:
		p.proven = &p.wish
	case checkpoint.Revisions[0].SameProgram(p.wish):
		p.proven = &checkpoint.Revisions[0]
	}
}

func (p *podOffers) list() []seatdir.Offer {
	wish := p.offer(p.wish)
	wish.Wish = true
	offers := []seatdir.Offer{wish}
	if p.proven != nil {
		offers = append(offers, p.offer(*p.proven))
	}
	if p.permit.PodUID != "" && p.permit.Failure == "" && (p.proven == nil || p.proven.ID() != p.permit.Runs.ID()) {
		trial := p.offer(p.permit.Runs)
		trial.Trial = p.permit.Trial
		offers = append(offers, trial)
	}
	return offers
}

// verdict ends the container after a failure, once another kubelet is there to start it again.
// A runner that lived on would show as a healthy pod. One whose new config fails goes on with the last good one.
func (p *podOffers) verdict(state seat.State) error {
	if p.proven == nil {
		if p.permit.Failure != "" {
			return errors.New(p.permit.Failure)
		}
		return nil
	}
	return podVerdict(state, p.offer(*p.proven).Candidate)
}
