package removenode

import (
	"context"
	"errors"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const poll = 250 * time.Millisecond

// ForcedDrainTimeout is the most that a forced removal waits for its drain.
const ForcedDrainTimeout = 30 * time.Second

// Options set how long a removal waits, and what it does about a blocked drain.
type Options struct {
	// Timeout bounds each step.
	Timeout time.Duration
	// Force continues after a drain that is blocked. It never overrides the check of etcd's quorum, or deletes a pod that the plan may not.
	Force bool
}

// Run removes the node. If it is killed at any point, a new Survey and Run finish the removal.
func (p *Plan) Run(ctx context.Context, reporter *ui.Reporter, options Options) error {
	registered := p.node(p.name) != nil
	drainNode := func(ctx context.Context, step *ui.Step) error { return p.drain(ctx, step, options.Force) }
	err := reporter.Run(ctx,
		ui.If(registered, "Drain the node", drainNode).Within(options.Timeout),
		ui.If(p.leaving != nil, "Remove its etcd member", p.removeMember).Within(options.Timeout),
		ui.If(registered, "Keep its kubelet from registering again", p.blockAndWait).Within(options.Timeout),
		ui.If(registered || p.unfinished, "Delete its Node, pods and Lease", p.deleteObjects).Within(options.Timeout),
	)
	if err != nil {
		return hint.Wrap(err).Fix("the removal of %s is not finished: run it again", p.name)
	}
	return nil
}

// drain cordons and drains the node, and uncordons it on failure.
// After a forced drain it stays cordoned, so that no replacement pod lands on it.
func (p *Plan) drain(ctx context.Context, step *ui.Step, force bool) error {
	err := kube.Cordon(ctx, p.client, p.name, drain.Removal, step.SetActivity)
	if err == nil {
		err = p.evict(ctx, step, force)
	}
	if err != nil {
		return errors.Join(err, kube.Uncordon(ctx, p.client, p.name, drain.Removal))
	}
	return nil
}

// evict evicts the node's pods. With force, it waits at most ForcedDrainTimeout, and a timeout is only a warning.
func (p *Plan) evict(ctx context.Context, step *ui.Step, force bool) error {
	if force {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, ForcedDrainTimeout)
		defer cancel()
	}
	err := kube.Drain(ctx, p.client, p.name, p.allow, step.SetActivity)
	switch {
	case err == nil || errors.Is(err, drain.ErrNotAllowed) || !errors.Is(ctx.Err(), context.DeadlineExceeded):
		return err
	case force:
		step.Warn(err.Error() + "\ncontinuing because of --force")
		return nil
	}
	return hint.Wrap(err).Fix("let those pods go, allow a longer --timeout, or pass --force to delete them regardless")
}

// removeMember removes the etcd member, and uncordons the node on failure. It checks the quorum before each attempt, since a
// drain takes long. It retries because etcd refuses for some seconds after any member has reconnected.
func (p *Plan) removeMember(ctx context.Context, step *ui.Step) error {
	err := wait.Until(ctx, "etcd to remove "+p.leaving.String(), poll, step.SetWaitReason, func(ctx context.Context) error {
		members, healthy, err := membersWithHealth(ctx, p.etcd)
		if err != nil {
			return err
		}
		if err := etcd.CheckRemoval(members, healthy, p.leaving.ID); err != nil {
			return err
		}
		return p.etcd.Remove(ctx, p.leaving.ID)
	})
	if err != nil && p.node(p.name) != nil {
		return errors.Join(err, kube.Uncordon(ctx, p.client, p.name, drain.Removal))
	}
	return err
}
