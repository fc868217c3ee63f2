package kubeletadmin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// Wait says whether, and how long, a command follows its change.
type Wait struct {
	Skip    bool
	Timeout time.Duration
}

// goal is the end of one rollout.
type goal struct {
	// covers picks the nodes that count. Nil picks all.
	covers func(standing) bool
	// overtaken, if set, says that someone has since asked for something else.
	overtaken func(snapshot) error
	// revert says how to undo a change of config.
	revert string
}

func (g goal) nodes(s snapshot) []standing {
	return slices.DeleteFunc(s.standings(), func(n standing) bool { return n.set == nil || g.covers != nil && !g.covers(n) })
}

// follow waits for the goal and sums up. before is the cluster as it was before the change.
func (a Admin) follow(ctx context.Context, before snapshot, wait Wait, g goal) error {
	if wait.Skip {
		for _, notice := range before.notices() {
			a.log("! %s", notice)
		}
		return nil
	}
	s, err := a.watch(ctx, before, wait, g)
	if err != nil {
		return err
	}
	nodes := g.nodes(s)
	away := awayAmong(nodes)
	a.say("the rollout is done on %s", countNodes(len(nodes)-len(away)))
	a.nameAway(away)
	return nil
}

func awayAmong(standings []standing) (away []string) {
	for _, n := range standings {
		if n.state == rollout.StateAway {
			away = append(away, n.node.Name)
		}
	}
	return away
}

func (a Admin) nameAway(away []string) {
	if len(away) > 0 {
		a.say("away, and left to catch up on their return: %s", some(away, ", "))
	}
}

// watch prints a line as each node changes state or its drain waits for something else,
// until every living one is done or one has failed.
func (a Admin) watch(ctx context.Context, before snapshot, how Wait, g goal) (snapshot, error) {
	states, lines := map[string]rollout.State{}, map[string]string{}
	return a.until(ctx, before, how, "the rollout", func(s snapshot) error {
		if g.overtaken != nil {
			if err := g.overtaken(s); err != nil {
				return wait.Permanent(fmt.Errorf("%w\n'bootlet kubelet status --wait' follows that change", err))
			}
		}
		nodes := g.nodes(s)
		var left []string
		for _, n := range nodes {
			line := n.node.Name + ": " + n.describe()
			if states[n.node.Name] != n.state || n.state == rollout.StateDraining && lines[n.node.Name] != line {
				states[n.node.Name], lines[n.node.Name] = n.state, line
				a.log("%s", line)
			}
			if n.state != rollout.StateDone && n.state != rollout.StateAway {
				left = append(left, line)
			}
		}
		if err := failure(nodes, g.revert); err != nil {
			return wait.Permanent(err)
		}
		if len(left) > 0 {
			return errors.New(some(left, "\n") + "\nthe change stands: 'bootlet kubelet status --wait' follows it further")
		}
		return nil
	})
}

// until reads the cluster until check is content, and returns the last reading. It outlasts an API that is down.
func (a Admin) until(ctx context.Context, last snapshot, how Wait, what string, check func(snapshot) error) (snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, how.Timeout)
	defer cancel()
	// A reading costs the API in proportion to the cluster's size.
	interval := cmp.Or(a.poll, 500*time.Millisecond) * time.Duration(1+len(last.objects.Nodes)/50)
	var told []string
	down := false
	err := wait.Until(ctx, what, interval, nil, func(ctx context.Context) error {
		s, err := a.read(ctx)
		if err != nil {
			if !down && ctx.Err() == nil {
				a.log("! %s; trying again", ui.SafeLine(err.Error()))
			}
			down = true
			return err
		}
		last, down = s, false
		notices := s.notices()
		for _, notice := range notices {
			if !slices.Contains(told, notice) {
				a.log("! %s", notice)
			}
		}
		told = notices
		return check(s)
	})
	return last, err
}
