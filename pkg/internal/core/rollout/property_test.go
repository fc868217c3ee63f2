package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// checkPermits holds one pass of the controller to the rules.
func (w *world) checkPermits(steps []Step) error {
	busy := slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return s.Away || s.Progress.Done || s.Next.Stage == Proposed })
	if len(busy) > w.surge {
		return fmt.Errorf("%d nodes are busy, with a surge of %d", len(busy), w.surge)
	}
	for i, s := range busy {
		config, _ := EffectiveConfig([]byte("{}"), s.Wanted.Config)
		proven := slices.ContainsFunc(w.nodes, func(n *worldNode) bool { return n.checkpoint.SHA256 == s.Pod.Name }) &&
			slices.ContainsFunc(w.nodes, func(n *worldNode) bool { return string(n.checkpoint.Config) == string(config) })
		switch {
		case s.ControlPlane && slices.ContainsFunc(busy[:i], func(other Step) bool { return other.ControlPlane }):
			return fmt.Errorf("%s changes beside another control-plane node", s.Name)
		case s.leavesService() && slices.ContainsFunc(busy[:i], Step.leavesService):
			return fmt.Errorf("%s is drained beside another node", s.Name)
		case len(busy) > 1 && !proven:
			return fmt.Errorf("%s is not alone in a first trial", s.Name)
		case s.Permit.Stage != s.Next.Stage && w.configMaps[names.RolloutConfigMap][PausedKey] == "true":
			return fmt.Errorf("%s gets to %s during a pause", s.Name, s.Next.Stage)
		case s.Progress.Version == "1.35.0" || s.Progress.Version == "1.30.0":
			return fmt.Errorf("%s gets to %s with kubelet %s", s.Name, s.Next.Stage, s.Progress.Version)
		}
	}
	if len(w.tried) > 1 {
		return fmt.Errorf("a bad change has reached %v", w.tried)
	}
	return nil
}

// runRandomSteps takes random steps, with pauses among them.
func (w *world) runRandomSteps(count int) error {
	for range count {
		switch n, choice := w.nodes[w.random.IntN(len(w.nodes))], w.random.IntN(20); {
		case choice == 0:
			w.configMaps[names.RolloutConfigMap][PausedKey] = strconv.FormatBool(w.random.IntN(3) == 0)
		case choice < 5:
			w.deliver(n)
		case choice < 10:
			if err := w.checkPermits(w.control()); err != nil {
				return err
			}
		default:
			w.act(n)
		}
	}
	return nil
}

// settle lets everyone act in turn until nothing moves.
func (w *world) settle() (steps []Step, err error) {
	delete(w.configMaps[names.RolloutConfigMap], PausedKey)
	for rounds, calm := 0, 0; calm < 2; rounds++ {
		for _, n := range w.nodes {
			w.deliver(n)
			w.act(n)
		}
		steps = w.control()
		if err := w.checkPermits(steps); err != nil {
			return nil, err
		}
		calm++
		if slices.ContainsFunc(steps, func(s Step) bool { return s.Busy() || s.State == StateChecking }) {
			calm = 0
		}
		if rounds > 200 {
			return nil, errors.New("the rollout never ends")
		}
	}
	return steps, nil
}

// finish expects every living node to end up with what is asked of it.
func (w *world) finish() error {
	steps, err := w.settle()
	for _, s := range steps {
		n := w.nodes[slices.IndexFunc(w.nodes, func(n *worldNode) bool { return n.name == s.Name })]
		config, _ := EffectiveConfig([]byte("{}"), s.Wanted.Config)
		if !n.dead && (s.State != StateDone || n.checkpoint.SHA256 != w.template.SHA256 || string(n.checkpoint.Config) != string(config)) {
			return fmt.Errorf("%s is left %s (%s), with %s and %s", s.Name, s.State, s.Why, n.checkpoint.SHA256, n.checkpoint.Config)
		}
	}
	return err
}

// roll makes one random change and sees it through. A bad one is then undone.
func (w *world) roll(number int) error {
	template, config := w.template, w.configMaps[names.ClusterConfigMap]
	kind := w.random.IntN(6)
	switch kind {
	case 0, 1:
		w.template = nodestate.Revision{Version: fmt.Sprintf("1.%d.%d", 33+kind, number), SHA256: fmt.Sprint("good", number)}
	case 2:
		w.configMaps[names.ClusterConfigMap] = map[string]string{ConfigKey: fmt.Sprint("maxPods: ", 50+number)}
	case 3:
		w.template = nodestate.Revision{Version: "1.34.0", SHA256: fmt.Sprint("bad", number)}
	case 4:
		w.configMaps[names.ClusterConfigMap] = map[string]string{ConfigKey: badConfig}
	case 5:
		w.template = nodestate.Revision{Version: []string{"1.30.0", "1.35.0"}[w.random.IntN(2)], SHA256: fmt.Sprint("skewed", number)}
	}
	if err := w.runRandomSteps(80); err != nil {
		return err
	}
	if kind >= 3 {
		steps, err := w.settle()
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(steps, func(s Step) bool { return s.State == StateFailed }) {
			return fmt.Errorf("bad change %d has failed nowhere", kind)
		}
		w.template, w.configMaps[names.ClusterConfigMap] = template, config
	}
	defer clear(w.tried)
	return w.finish()
}

func TestRolloutsKeepTheirRulesInAnyOrderOfEvents(t *testing.T) {
	for seed := range uint64(60) {
		w := newWorld(seed)
		err := w.finish()
		for number := 1; number <= 4 && err == nil; number++ {
			// Nodes die and return between changes, and so come back with several to catch up on.
			survivor := w.random.IntN(len(w.nodes))
			for i, n := range w.nodes {
				n.dead = i != survivor && w.random.IntN(4) == 0
			}
			err = w.roll(number)
		}
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}
