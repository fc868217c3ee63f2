//go:build e2e

package e2e

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	batchSize  = 25
	maxServers = 3
	// maxKubeletFailures on one node are one less than would quarantine its pod. That is meant to need a person.
	maxKubeletFailures = 2
)

// serverCount is never two, since two etcd members survive no more than one does.
func serverCount(nodes int) int {
	if nodes < maxServers {
		return 1
	}
	return maxServers
}

// plannedFault is one step of a batch: no hit, one or two, perhaps during an activity. Nodes are numbered from 0, servers first.
type plannedFault struct {
	During string       `json:"during,omitempty"`
	Hits   []plannedHit `json:"hits,omitempty"`
	// CommandNode is the server on which the activity's commands run. Joiner is the node that a join adds.
	CommandNode int  `json:"commandNode"`
	Joiner      *int `json:"joiner,omitempty"`
}

type plannedHit struct {
	Name string `json:"name"`
	Node int    `json:"node"`
}

func (f plannedFault) hits() (hits []hit) {
	all := slices.Concat(powerCuts(), otherHits())
	for _, planned := range f.Hits {
		hits = append(hits, all[slices.IndexFunc(all, func(h hit) bool { return h.name == planned.Name })])
	}
	return hits
}

// affects reports whether the fault is aimed at a node, and whether that node's containers may then restart.
func (f plannedFault) affects(node int) (affected, losesPods bool) {
	joins := f.Joiner != nil && *f.Joiner == node
	affected, losesPods = joins, joins
	for i, h := range f.hits() {
		if h.scope == everyNode || f.Hits[i].Node == node {
			affected, losesPods = true, losesPods || h.losesPods
		}
	}
	return affected, losesPods
}

// affectedServers counts the control-plane nodes that the hits are aimed at, in a cluster that has three.
func (f plannedFault) affectedServers() (count int) {
	f.Joiner = nil
	for node := range maxServers {
		if affected, _ := f.affects(node); affected {
			count++
		}
	}
	return count
}

// title names the fault's hits and its activity.
func (f plannedFault) title() string {
	var names []string
	for _, h := range f.Hits {
		names = append(names, h.Name)
	}
	if len(names) > 0 && f.During != "" {
		return strings.Join(names, " and ") + " during " + f.During
	}
	return cmp.Or(strings.Join(names, " and "), f.During)
}

// kind is the fault's row in the summary.
func (f plannedFault) kind() string {
	switch {
	case len(f.Hits) > 1:
		return "two faults at once"
	case len(f.Hits) > 0 && f.During != "":
		return "a fault during " + f.During
	}
	return f.title()
}

func (f plannedFault) cutsPower() bool {
	return slices.ContainsFunc(f.hits(), func(h hit) bool { return h.cutsPower })
}

// planner picks the faults of one batch.
type planner struct {
	random          *rand.Rand
	nodes           int
	kubeletFailures map[int]int
}

// planBatch returns the faults of a seed. A batch has each kind of power cut, and one long activity, which the seeds take in turn.
func planBatch(seed, nodes int) (plan []plannedFault) {
	p := planner{random: rand.New(rand.NewPCG(uint64(seed), 0)), nodes: nodes, kubeletFailures: map[int]int{}}
	for _, h := range powerCuts() {
		plan = append(plan, p.fault("", h))
	}
	long := [][]string{{aRecovery}, {anUpgrade, aRollback}, {aKeyRotation}, {aJoin}}[seed%4]
	if nodes < 2 && long[0] == aJoin {
		long = nil
	}
	for _, name := range append([]string{aKubeletRollout, aControlPlaneRollout}, long...) {
		plan = append(plan, p.fault(name, p.combinable()))
	}
	for range min(2, nodes-1) {
		plan = append(plan, p.fault("", p.combinable(), p.combinable()))
	}
	plan = append(plan, p.fault(aHarmfulChange), p.fault([]string{aBadKubelet, aBadControlPlane}[p.random.IntN(2)]))
	others := otherHits()
	for _, i := range p.random.Perm(len(others))[:batchSize-len(plan)] {
		plan = append(plan, p.fault("", others[i]))
	}
	p.random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	// A rollback comes directly after its upgrade, since it refuses to undo a later edit.
	if i := slices.IndexFunc(plan, func(f plannedFault) bool { return f.During == aRollback }); i >= 0 {
		rollback := plan[i]
		plan = slices.Delete(plan, i, i+1)
		plan = slices.Insert(plan, 1+slices.IndexFunc(plan, func(f plannedFault) bool { return f.During == anUpgrade }), rollback)
	}
	return plan
}

// combinable draws a hit that can come beside another, or during an activity. A third of them are power cuts.
func (p *planner) combinable() hit {
	if p.random.IntN(3) == 0 {
		return powerCuts()[0]
	}
	choices := slices.DeleteFunc(otherHits(), func(h hit) bool { return h.alone })
	return choices[p.random.IntN(len(choices))]
}

// fault picks a different node for each hit, and the server for the commands.
func (p *planner) fault(during string, hits ...hit) plannedFault {
	f, servers := plannedFault{During: during}, serverCount(p.nodes)
	isHit := func(node int) bool {
		return slices.ContainsFunc(f.Hits, func(h plannedHit) bool { return h.Node == node })
	}
	for _, h := range hits {
		nodes := slices.DeleteFunc(p.random.Perm(p.nodes), func(node int) bool {
			return isHit(node) || h.scope == oneServer && node >= servers || h.failsKubelet && p.kubeletFailures[node] == maxKubeletFailures
		})
		if len(nodes) == 0 {
			h, nodes = powerCuts()[0], slices.DeleteFunc(p.random.Perm(p.nodes), isHit)
		}
		if h.failsKubelet {
			p.kubeletFailures[nodes[0]]++
		}
		f.Hits = append(f.Hits, plannedHit{h.name, nodes[0]})
	}
	if during == aJoin {
		f.Joiner = new(1 + p.random.IntN(p.nodes-1))
	}
	for _, node := range p.random.Perm(servers) {
		if affected, _ := f.affects(node); !affected {
			f.CommandNode = node
		}
	}
	return f
}
