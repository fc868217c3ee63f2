package rollout

import (
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
)

const (
	newTemplate = "template@new"
	newConfig   = "kubelet-cluster@new"
)

// planned is a node that has checked a new template and waits, unless the edits say otherwise.
func planned(name string, edits ...func(*Node)) Node {
	permit := Permit{Change: "c", Parts: []string{newTemplate}, Stage: Proposed}
	n := Node{
		Name: name, Surge: 2, CanDrain: true, Wanted: permit, Permit: permit,
		Progress: Progress{Change: "c", Unapplied: []string{newTemplate}, Version: "1.34.3"},
	}
	for _, edit := range edits {
		edit(&n)
	}
	return n
}

func TestPlan(t *testing.T) {
	var (
		passed       = func(n *Node) { n.Progress.Done, n.Progress.Tried = true, true }
		failed       = func(n *Node) { n.Progress.Failure = "it exited" }
		permitted    = func(n *Node) { n.Permit.Stage = Permitted }
		draining     = func(n *Node) { n.Permit.Stage = Draining }
		away         = func(n *Node) { n.Away = true }
		silent       = func(n *Node) { n.Progress = Progress{} }
		needsDrain   = func(n *Node) { n.Progress.NeedsDrain = true }
		config       = func(n *Node) { n.Progress.Unapplied = []string{newConfig} }
		retried      = func(n *Node) { n.Wanted.Change = "again" }
		wide         = func(n *Node) { n.Surge = 10 }
		controlPlane = func(n *Node) { n.ControlPlane = true }
		paused       = func(s *Settings) { s.Paused = true }
	)
	for name, c := range map[string]struct {
		settings func(*Settings)
		nodes    []Node
		// want is each node's name, state and next stage, in rollout order. why is the last one's.
		want, why string
	}{
		"a first trial runs alone": {nodes: []Node{planned("b"), planned("a")}, want: "a Trying Permitted, b Waiting Proposed", why: "after a"},
		"a proven template uses the surge": {
			nodes: []Node{planned("a", passed), planned("b"), planned("c"), planned("d")},
			want:  "a Done Proposed, b Trying Permitted, c Trying Permitted, d Waiting Proposed", why: "after b",
		},
		"a node that needed no trial proves nothing": {
			nodes: []Node{planned("a", func(n *Node) { n.Progress.Done = true }), planned("b"), planned("c")},
			want:  "a Done Proposed, b Trying Permitted, c Waiting Proposed",
		},
		"so does a proven config": {
			nodes: []Node{planned("a", config, passed), planned("b", config), planned("c", config)},
			want:  "a Done Proposed, b Trying Permitted, c Trying Permitted",
		},
		"a wave is at most one node more than have passed": {
			nodes: []Node{planned("a", wide, passed), planned("b", wide), planned("c", wide), planned("d", wide)},
			want:  "a Done Proposed, b Trying Permitted, c Trying Permitted, d Waiting Proposed",
		},
		"one drain at a time": {
			nodes: []Node{planned("a", passed), planned("b", needsDrain, permitted), planned("c", needsDrain)},
			want:  "a Done Proposed, b Trying Permitted, c Waiting Proposed", why: "after b",
		},
		"one control-plane node at a time": {
			nodes: []Node{planned("a", passed), planned("b", controlPlane), planned("c", controlPlane)},
			want:  "a Done Proposed, b Trying Permitted, c Waiting Proposed", why: "after b",
		},
		"a node that has gone back loses its permit, and still counts": {
			nodes: []Node{planned("a", permitted, func(n *Node) { n.Progress.WentBack = true }), planned("b")},
			want:  "a Checking Proposed, b Waiting Proposed", why: "after a",
		},
		"nothing joins a first trial": {
			nodes: []Node{planned("a", passed), planned("b", config, permitted), planned("c")},
			want:  "a Done Proposed, b Trying Permitted, c Waiting Proposed",
		},
		"a permit is kept": {nodes: []Node{planned("a"), planned("b", permitted)}, want: "a Waiting Proposed, b Trying Permitted"},
		"workers go first": {
			nodes: []Node{planned("a", controlPlane), planned("b")},
			want:  "b Trying Permitted, a Waiting Proposed",
		},
		"a node that failed before goes first": {
			nodes: []Node{planned("a"), planned("b", func(n *Node) { n.Progress.FailedBefore = true })},
			want:  "b Trying Permitted, a Waiting Proposed",
		},
		"no permit without a report": {nodes: []Node{planned("a", silent)}, want: "a Checking Proposed"},
		"a failure stops the rest": {
			nodes: []Node{planned("a", permitted, failed), planned("b")}, want: "a Failed Proposed, b Waiting Proposed", why: "failed on a",
		},
		"so does one after a trial": {
			nodes: []Node{planned("a", passed, failed), planned("b")}, want: "a Failed Proposed, b Waiting Proposed", why: "failed on a",
		},
		"so does a pod that cannot run": {
			nodes: []Node{planned("a", silent, func(n *Node) { n.PodFailure = "no such image" }), planned("b")},
			want:  "a Failed Proposed, b Waiting Proposed", why: "failed on a",
		},
		"so does a drain that timed out": {
			nodes: []Node{planned("a", draining, func(n *Node) { n.Permit.Blocked = "a budget" }), planned("b")},
			want:  "a Failed Proposed, b Waiting Proposed", why: "failed on a",
		},
		"a failure of something else does not": {
			nodes: []Node{planned("a", config, failed), planned("b")}, want: "a Failed Proposed, b Trying Permitted",
		},
		"a retry forgets the failure":        {nodes: []Node{planned("a", permitted, failed, retried)}, want: "a Checking Proposed"},
		"a new change takes back the permit": {nodes: []Node{planned("a", permitted, retried)}, want: "a Checking Proposed"},
		"a config that does not parse": {
			nodes: []Node{planned("a", retried, func(n *Node) { n.Wanted.Invalid = "unknown field" })},
			want:  "a Failed Proposed", why: "unknown field",
		},
		"out of skew": {
			nodes: []Node{planned("a", permitted, func(n *Node) { n.Progress.Version = "1.35.0" })},
			want:  "a Failed Proposed", why: "newer than",
		},
		"paused": {settings: paused, nodes: []Node{planned("a")}, want: "a Waiting Proposed", why: "resumed"},
		"a pause ends a drain, and no trial": {
			settings: paused, nodes: []Node{planned("a", permitted), planned("b", draining)}, want: "a Trying Permitted, b Waiting Proposed",
		},
		"settings with a mistake": {
			settings: func(s *Settings) { s.Problem = "a typo" }, nodes: []Node{planned("a")}, want: "a Waiting Proposed", why: "a typo",
		},
		"a dead node is passed over": {nodes: []Node{planned("a", away), planned("b")}, want: "a Away Proposed, b Trying Permitted"},
		"silence in a first trial stops the rest": {
			nodes: []Node{planned("a", permitted, away), planned("b")}, want: "a Away Permitted, b Waiting Proposed", why: "stopped reporting in",
		},
		"silence in a later one does not": {
			nodes: []Node{planned("a", config, passed), planned("b", config, permitted, away), planned("c", config)},
			want:  "a Done Proposed, b Away Proposed, c Trying Permitted",
		},
		"a drain blocks the others": {nodes: []Node{planned("a", needsDrain), planned("b")}, want: "a Draining Draining, b Waiting Proposed"},
		"nowhere to drain to":       {nodes: []Node{planned("a", needsDrain, func(n *Node) { n.CanDrain = false })}, want: "a Trying Permitted"},
		"drain always": {
			settings: func(s *Settings) { s.Drain = drain.Always }, nodes: []Node{planned("a")}, want: "a Draining Draining",
		},
		"drain never": {
			settings: func(s *Settings) { s.Drain = drain.Never }, nodes: []Node{planned("a", needsDrain)}, want: "a Trying Permitted",
		},
	} {
		cluster := Cluster{Settings: ParseSettings(nil), Bounds: VersionBounds{APIServers: []string{"v1.34.3"}}, Nodes: c.nodes}
		if c.settings != nil {
			c.settings(&cluster.Settings)
		}
		steps := Plan(cluster)
		var got []string
		for _, step := range steps {
			got = append(got, step.Name+" "+string(step.State)+" "+string(step.Next.Stage))
		}
		if why := steps[len(steps)-1].Why; strings.Join(got, ", ") != c.want || !strings.Contains(why, c.why) {
			t.Errorf("%s:\n got %s (%s)\nwant %s (%s)", name, strings.Join(got, ", "), why, c.want, c.why)
		}
	}
}

func TestFresh(t *testing.T) {
	for name, c := range map[string]struct{ wanted, applied, want string }{
		"nothing applied yet": {"template@1 kubelet-cluster@1", "", "template@1 kubelet-cluster@1"},
		"no change":           {"template@1 kubelet-cluster@1", "template@1 kubelet-cluster@1", ""},
		"a new template":      {"template@2 kubelet-cluster@1", "template@1 kubelet-cluster@1", "template@2"},
		"an edited ConfigMap": {"template@1 kubelet-cluster@2", "template@1 kubelet-cluster@1", "kubelet-cluster@2"},
		"a deleted ConfigMap": {"template@1", "template@1 kubelet-node-a@1", "kubelet-node-a@none"},
		"another pool":        {"template@1 kubelet-pool-b@1", "template@1 kubelet-pool-a@1", "kubelet-pool-b@1 kubelet-pool-a@none"},
	} {
		wanted := strings.Fields(c.wanted)
		got := Unapplied(wanted, strings.Fields(c.applied))
		if strings.Join(got, " ") != c.want || !slices.Equal(wanted, strings.Fields(c.wanted)) {
			t.Errorf("%s: got %q, and left %q", name, got, wanted)
		}
	}
}
