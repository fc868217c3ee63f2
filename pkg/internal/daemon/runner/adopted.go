package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const adoptionPoll = 250 * time.Millisecond

// withHostFlags puts an adopted node's own flags first, so that a pod's extra ones win.
func (r *runner) withHostFlags(args []string) []string {
	if !r.settings.Adopted() {
		return args
	}
	return slices.Concat(r.settings.Adoption.Flags, args)
}

// environment is the kubelet's. Of two values of one variable, the later counts.
func (r *runner) environment() []string {
	if !r.settings.Adopted() {
		return []string{hostPath}
	}
	return append([]string{hostPath}, r.settings.Adoption.Env...)
}

// followAdoption gives the system kubelet an environment that a pod has since proven.
func (r *runner) followAdoption() {
	if !r.settings.Adopted() {
		return
	}
	if latest, err := r.node.Settings(); err == nil && latest.Adopted() {
		r.settings.Adoption = latest.Adoption
	}
}

// enterAdoption readies a pod's runner on an adopted node. The host's plain kubelet knows nothing
// of the seat or its lock, and only the system kubelet's offer shows that it has made way.
func (r *runner) enterAdoption(ctx context.Context) error {
	adoption := r.settings.Adoption
	if adoption == nil {
		return nil
	}
	if pending := adoption.Pending; pending != nil {
		r.settings.Adoption, r.settings.KubeletConfig = &nodestate.Adoption{HostKubelet: *pending}, pending.Config
		r.hostAsks = true
	}
	if err := r.checkAdopted(); err != nil {
		return err
	}
	return wait.Until(ctx, "the system kubelet", adoptionPoll, nil, func(context.Context) error {
		if !slices.ContainsFunc(r.table.Look().Offers, func(offer seatdir.Offer) bool { return !offer.SelfHosted() }) {
			return errors.New(nodestate.KubeletUnit + " does not run under bootlet")
		}
		return nil
	})
}

// checkAdopted ends a pod's runner once kubelet.service would start a plain kubelet beside it.
func (r *runner) checkAdopted() error {
	if r.settings.Adopted() && !host.HasDropIn() {
		return errors.New(nodestate.KubeletUnit + " has lost bootlet's drop-in: run 'bootlet adopt' or 'bootlet eject' on this node")
	}
	return nil
}
