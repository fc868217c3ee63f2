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

// withHostFlags returns args after an adopted node's own kubelet flags, so that args take precedence.
func (r *runner) withHostFlags(args []string) []string {
	if !r.settings.Adopted() {
		return args
	}
	return slices.Concat(r.settings.Adoption.Flags, args)
}

// environment returns the kubelet's environment. Of two values of one variable, the later counts.
func (r *runner) environment() []string {
	if !r.settings.Adopted() {
		return []string{hostPath}
	}
	return append([]string{hostPath}, r.settings.Adoption.Env...)
}

// reloadAdoption rereads an adopted node's settings, so that the system kubelet gets the environment that a pod
// has proven since its start.
func (r *runner) reloadAdoption() {
	if !r.settings.Adopted() {
		return
	}
	if latest, err := r.node.Settings(); err == nil && latest.Adopted() {
		r.settings.Adoption = latest.Adoption
	}
}

// prepareAdoptedNode applies an adopted host's pending kubelet to a pod's runner, and waits until the system kubelet runs under
// bootlet. The host's plain kubelet ignores the seat and its lock, and only the system kubelet's candidate shows that it has stopped.
func (r *runner) prepareAdoptedNode(ctx context.Context) error {
	adoption := r.settings.Adoption
	if adoption == nil {
		return nil
	}
	if pending := adoption.Pending; pending != nil {
		r.settings.Adoption, r.settings.KubeletConfig = &nodestate.Adoption{HostKubelet: *pending}, pending.Config
		r.hostKubeletPending = true
	}
	if err := r.checkDropIn(); err != nil {
		return err
	}
	return wait.Until(ctx, "the system kubelet", adoptionPoll, nil, func(context.Context) error {
		if !slices.ContainsFunc(r.seatDir.Read().Candidates, func(candidate seatdir.Candidate) bool { return !candidate.SelfHosted() }) {
			return errors.New(nodestate.KubeletUnit + " does not run under bootlet")
		}
		return nil
	})
}

// checkDropIn returns an error if an adopted node's kubelet.service has lost bootlet's drop-in, and so would start a second kubelet.
func (r *runner) checkDropIn() error {
	if r.settings.Adopted() && !host.HasDropIn() {
		return errors.New(nodestate.KubeletUnit + " has lost bootlet's drop-in: run 'bootlet adopt' or 'bootlet eject' on this node")
	}
	return nil
}
