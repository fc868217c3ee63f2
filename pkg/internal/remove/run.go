package remove

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/await"
	"github.com/bootlet/bootlet/pkg/internal/drain"
	"github.com/bootlet/bootlet/pkg/internal/etcd"
	"github.com/bootlet/bootlet/pkg/internal/progress"
)

const poll = 250 * time.Millisecond

// ForcedDrainTimeout is the most that a forced removal waits for its drain.
const ForcedDrainTimeout = 30 * time.Second

// Options say how patient a removal is.
type Options struct {
	// Timeout bounds each step.
	Timeout time.Duration
	// Force goes on past a drain that is blocked, though never past etcd's quorum.
	Force bool
}

// Run carries the plan out. It can be killed at any instant, surveyed and run again.
func (p *Plan) Run(ctx context.Context, reporter *progress.Reporter, options Options) error {
	registered := p.node(p.name) != nil
	steps := []struct {
		name   string
		needed bool
		run    func(context.Context, *progress.Step) error
	}{
		{"Drain the node", registered && !options.Force, p.drain},
		{"Drain the node", registered && options.Force, p.drainOrGoOn},
		{"Remove its etcd member", p.leaving != nil, p.removeMember},
		{"Keep its kubelet from registering again", registered, p.bar},
		{"Delete its Node, pods and Lease", registered || p.unfinished, p.sweep},
	}
	for _, step := range steps {
		if !step.needed {
			continue
		}
		err := context.Cause(ctx)
		if err == nil {
			err = reporter.Step(step.name, func(s *progress.Step) error {
				ctx, cancel := context.WithTimeout(ctx, options.Timeout)
				defer cancel()
				return step.run(ctx, s)
			})
		}
		if err != nil {
			return fmt.Errorf("%w\nthe removal of %s is not finished: run it again", err, p.name)
		}
	}
	return nil
}

func (p *Plan) drain(ctx context.Context, step *progress.Step) error {
	err := drain.Node(ctx, p.client, p.name, cordoner, step.Note)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%w\nlet those pods go, allow a longer --timeout, or pass --force to delete them regardless", err)
	}
	return err
}

// drainOrGoOn keeps the cordon, or the evicted pods' replacements would land on the node.
func (p *Plan) drainOrGoOn(ctx context.Context, step *progress.Step) error {
	if err := drain.Cordon(ctx, p.client, p.name, cordoner, step.Note); err != nil {
		return errors.Join(err, drain.Uncordon(ctx, p.client, p.name, cordoner))
	}
	ctx, cancel := context.WithTimeout(ctx, ForcedDrainTimeout)
	defer cancel()
	err := drain.Evict(ctx, p.client, p.name, step.Note)
	switch {
	case err == nil:
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		step.Warn(err.Error() + "\ngoing on because of --force")
	default:
		return errors.Join(err, drain.Uncordon(ctx, p.client, p.name, cordoner))
	}
	return nil
}

// removeMember checks the quorum before each attempt, since a drain takes long. It takes several
// attempts: etcd calls itself unhealthy for some seconds after any member has reconnected.
func (p *Plan) removeMember(ctx context.Context, step *progress.Step) error {
	err := await.Until(ctx, "etcd to remove "+p.leaving.String(), poll, step.Note, func(ctx context.Context) error {
		members, healthy, err := examine(ctx, p.etcd)
		if err != nil {
			return err
		}
		if err := etcd.CheckRemoval(members, healthy, p.leaving.ID); err != nil {
			return err
		}
		return p.etcd.Remove(ctx, p.leaving.ID)
	})
	if err != nil && p.node(p.name) != nil {
		return errors.Join(err, drain.Uncordon(ctx, p.client, p.name, cordoner))
	}
	return err
}

// cordoner marks the cordon of a removal.
const cordoner = "node-remove"
