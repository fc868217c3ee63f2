package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// TestTraces replays testdata/traces against Decide.
func TestTraces(t *testing.T) {
	testutil.RunTraces(t, func(trace *testutil.Trace) {
		n := &traceNode{Trace: trace, now: time.Unix(1e9, 0), observed: Observation{RuntimeKnown: true}}
		n.onDaemonSet()
		n.onPods()
		n.onHost()
	})
}

// traceNode plays the agent for one DaemonSet. A copy's UID is its name in the trace: "pod a", or "static pod r1".
type traceNode struct {
	*testutil.Trace
	state    State
	observed Observation
	now      time.Time
	// copies are all that exist, whether or not the agent can see them.
	copies []Copy
	starts int
	// taskBegan is when the controller last set the leader a task.
	taskBegan                             time.Time
	hostPort, apiDown, diskFull, roleLost bool
}

// on handles an event, and then makes a decision.
func (n *traceNode) on(pattern string, handler func(args []string)) {
	n.On(pattern, func(args []string) {
		handler(args)
		n.decide()
	})
}

func (n *traceNode) onDaemonSet() {
	n.on(`the DaemonSet is (kube-apiserver|kube-controller-manager|kube-scheduler)`, func(args []string) {
		n.observed.ControlPlane, n.observed.Elected = true, args[0] != "kube-apiserver"
	})
	n.on(`the DaemonSet is a user's(, with a host port)?`, func(args []string) { n.hostPort = args[0] != "" })
	n.on(`the controller sets the leader a task`, func([]string) { n.taskBegan = n.now })
	n.on(`the task is (done|not done)`, func(args []string) {
		n.Require(!n.taskBegan.IsZero(), "no task has been set")
		n.observed.LeaderProbe = LeaderProbe{Working: args[0] == "done", Began: n.taskBegan}
	})
	n.on(`another node's API server confirms that this node has lost the control-plane role`, func([]string) { n.roleLost = true })
}

func (n *traceNode) onPods() {
	const anyPod = `((?:static )?pod \S+)`
	n.on(`(pod \S+) of revision (r\d+) is created`, func(args []string) {
		n.Require(!slices.ContainsFunc(n.copies, func(c Copy) bool { return c.UID == args[0] }), "it exists already")
		n.copies = append(n.copies, Copy{UID: args[0], Revision: args[1], Listed: true, Health: Unhealthy})
	})
	n.on(`(pod \S+) starts and is (healthy|unhealthy)`, func(args []string) { n.start(n.find(args[0]), args[1]) })
	n.on(`(static pod (r\d+)) starts and is (healthy|unhealthy)`, func(args []string) {
		n.Require(args[1] == n.observed.Active, "its manifest is not in place")
		n.copies = append(n.copies, Copy{UID: args[0], Revision: args[1], Static: true})
		n.start(n.find(args[0]), args[2])
	})
	n.on(anyPod+` (is healthy|is unhealthy|accepts no connections|cannot be probed)`, func(args []string) {
		c := n.find(args[0])
		n.Require(c.Run != "", "it does not run")
		c.Health = map[string]Health{
			"is healthy": Healthy, "is unhealthy": Unhealthy, "accepts no connections": Unhealthy, "cannot be probed": Unknown,
		}[args[1]]
		c.NotAccepting = args[1] == "accepts no connections"
	})
	n.on(anyPod+` exits`, func(args []string) { n.end(args[0]) })
	n.on(`(pod \S+) is deleted`, func(args []string) {
		n.find(args[0])
		n.copies = slices.DeleteFunc(n.copies, func(c Copy) bool { return c.UID == args[0] })
	})
}

func (n *traceNode) onHost() {
	n.OnTime(func(d time.Duration) {
		n.now = n.now.Add(d)
		n.decide()
	})
	n.on(`the API is (unreachable|back)`, func(args []string) { n.apiDown = args[0] == "unreachable" })
	n.on(`the runtime is (down|back)`, func(args []string) { n.observed.RuntimeKnown = args[0] == "back" })
	n.on(`the disk (is full|has room)`, func(args []string) { n.diskFull = args[0] == "is full" })
	n.on(`the power is cut, and the node boots with no API`, func([]string) {
		for _, c := range slices.Clone(n.copies) {
			n.end(c.UID)
		}
		n.state, n.apiDown = State{}, true
	})
}

func (n *traceNode) find(uid string) *Copy {
	i := slices.IndexFunc(n.copies, func(c Copy) bool { return c.UID == uid })
	n.Require(i >= 0, "there is no %s", uid)
	return &n.copies[i]
}

func (n *traceNode) start(c *Copy, health string) {
	n.Require(c.Run == "", "it runs already")
	n.starts++
	c.Run, c.Health = fmt.Sprint(n.starts), map[string]Health{"healthy": Healthy, "unhealthy": Unhealthy}[health]
}

// end stops a copy's containers. A pod stays in the API, and a static pod is seen only while it runs.
func (n *traceNode) end(uid string) {
	c := n.find(uid)
	c.Run, c.Health, c.NotAccepting = "", Unhealthy, false
	n.copies = slices.DeleteFunc(n.copies, func(c Copy) bool { return c.Static && c.Run == "" })
}

// observe gives what the agent sees. Without the API, that is only the static pods and the checkpointed pods that run.
func (n *traceNode) observe() Observation {
	observed := n.observed
	for _, c := range n.copies {
		c.Listed = c.Listed && !n.apiDown
		checkpointed := c.UID == observed.History.Current.Pod || c.UID == observed.History.Previous.Pod
		if c.Listed || c.Static || checkpointed && c.Run != "" {
			observed.Copies = append(observed.Copies, c)
		}
	}
	observed.Absent = !n.apiDown && !slices.ContainsFunc(n.copies, func(c Copy) bool { return c.Listed })
	observed.RoleLost = observed.Absent && n.roleLost
	observed.Exclusive = n.hostPort && observed.History.Current != Entry{}
	return observed
}

// decide carries out one decision, and another if that has saved a checkpoint.
func (n *traceNode) decide() {
	var actions Actions
	n.state, actions = Decide(n.state, n.observe(), n.now)
	changed := actions.History != n.observed.History
	if changed && n.diskFull {
		n.State("checkpoint", describeCheckpoint(actions.History)+", but it cannot be saved")
	} else {
		n.State("checkpoint", describeCheckpoint(actions.History))
		n.observed.History = actions.History
	}
	n.State("rejected", cmp.Or(actions.History.Rejected, "none"))
	n.State("run as a static pod", cmp.Or(actions.Active, "none"))
	n.observed.Active = actions.Active
	for _, uid := range actions.Stop {
		n.Printf("stop %s", uid)
		n.end(uid)
	}
	for _, gate := range actions.Gates {
		n.State("readiness gate of "+gate.UID, map[bool]string{true: "True", false: "False"}[gate.Proven])
	}
	if changed && !n.diskFull {
		n.decide()
	}
}

func describeCheckpoint(history History) string {
	describe := func(entry Entry) string {
		if entry.Worked {
			return entry.Revision + " (has done a task)"
		}
		return cmp.Or(entry.Revision, "none")
	}
	if history.Previous == (Entry{}) {
		return describe(history.Current)
	}
	return describe(history.Current) + ", previous " + describe(history.Previous)
}
