package removenode

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func healthyFacts(name string) clusterState {
	return clusterState{
		name: name, localNode: "a", server: "192.0.2.1", apiServer: daemonSet(names.APIServer, 3),
		nodes: []corev1.Node{
			*newNode("a", "192.0.2.1", true), *newNode("b", "192.0.2.2", true), *newNode("c", "192.0.2.3", true), *newNode("w", "192.0.2.4", false),
		},
		members: []etcd.Member{newMember(1, "a", "192.0.2.1"), newMember(2, "b", "192.0.2.2"), newMember(3, "c", "192.0.2.3")},
		healthy: map[uint64]bool{1: true, 2: true, 3: true},
	}
}

func TestDecide(t *testing.T) {
	away := func(f *clusterState) { f.localNode, f.etcdErr, f.members = "", errors.New("not root"), nil }
	foreign := func(f *clusterState) { f.localNode, f.members, f.apiServer = "", nil, nil }
	external := func(f *clusterState) {
		f.localNode, f.members = "", nil
		command := []string{"--etcd-cafile=/etc/kubernetes/pki/external-etcd/ca.crt"}
		f.apiServer.Spec.Template.Spec.Containers = []corev1.Container{{Command: command}}
	}
	alone := func(f *clusterState) { f.nodes = f.nodes[1:2] }
	othersDown := func(f *clusterState) { f.nodes[0].Status, f.nodes[2].Status = corev1.NodeStatus{}, corev1.NodeStatus{} }
	cDown := func(f *clusterState) { f.healthy[3] = false }
	learner := func(f *clusterState) { f.members = append(f.members, newMember(4, "", "192.0.2.4")) }
	etcdPod := func(f *clusterState) {
		f.pods = []corev1.Pod{*newPod("etcd-w", "w")}
		f.pods[0].Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""}
	}
	type changes = []func(*clusterState)
	for _, c := range []struct {
		story, name string
		changes     changes
		member      uint64
		refusal     string
	}{
		{"a worker, from anywhere", "w", changes{away}, 0, ""},
		{"a worker of another tool's cluster", "w", changes{foreign}, 0, ""},
		{"a worker whose address a joining host has", "w", changes{learner}, 0, ""},
		{"a control-plane node", "b", nil, 2, ""},
		{"a dead one", "c", changes{cDown}, 3, ""},
		{"one whose member has gone", "c", changes{func(f *clusterState) { f.members = f.members[:2] }}, 0, ""},
		{"one whose address is now another's", "c", changes{func(f *clusterState) { f.members[2].Name = "w" }}, 0, ""},
		{"one whose member has a name of its own", "c", changes{func(f *clusterState) { f.members[2].Name = "third" }}, 3, ""},
		{"one that has half joined", "w", changes{learner, etcdPod}, 4, ""},
		{"one with external etcd", "b", changes{external}, 0, ""},
		{"a member with no Node", "c", changes{func(f *clusterState) { f.nodes = f.nodes[:2] }}, 3, ""},
		{"a learner by its address", "192.0.2.4", changes{learner}, 4, ""},
		{"a voter by its address", "192.0.2.2", nil, 0, "no node named"},
		{"an unknown name", "x", changes{away}, 0, "shows only to root"},
		{"the last", "b", changes{alone}, 0, "the last control-plane node\n"},
		{"the last, with external etcd", "b", changes{alone, external}, 0, "the last control-plane node\n"},
		{"the last that lives", "b", changes{external, othersDown}, 0, "that is Ready"},
		{"one that the quorum needs", "b", changes{cDown}, 0, "(down: c)"},
		{"this host", "a", nil, 0, "a itself\nrun this as root on another control-plane node: b, c"},
		{"from elsewhere", "b", changes{away}, 0, "not root"},
		{"an etcd pod, from elsewhere", "w", changes{away, etcdPod}, 0, "has an etcd member"},
		{"another tool's control plane", "b", changes{foreign}, 0, "does not run this cluster's control plane"},
		{"the kubeconfig's own server", "a", changes{external}, 0, "would go away with a"},
	} {
		f := healthyFacts(c.name)
		for _, change := range c.changes {
			change(&f)
		}
		member, err := f.decide()
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", c.story, err, c.refusal)
		}
		if (member == nil) != (c.member == 0) || member != nil && member.ID != c.member {
			t.Errorf("%s: got member %v, want %d", c.story, member, c.member)
		}
	}
}

func TestNoOrderOfRemovalsCostsTheQuorumOrThisHost(t *testing.T) {
	random, removals := rand.New(rand.NewPCG(1, 2)), 0
	for range 300 {
		f := healthyFacts("")
		for range 8 {
			f.name, f.healthy = f.nodes[random.IntN(len(f.nodes))].Name, map[uint64]bool{1: true, 2: random.IntN(3) > 0, 3: random.IntN(3) > 0}
			leaving, err := f.decide()
			if err != nil {
				continue
			}
			removals++
			f.nodes = slices.DeleteFunc(f.nodes, func(n corev1.Node) bool { return n.Name == f.name })
			f.members = slices.DeleteFunc(slices.Clone(f.members), func(m etcd.Member) bool { return leaving != nil && m.ID == leaving.ID })
			down := slices.DeleteFunc(slices.Clone(f.members), func(m etcd.Member) bool { return f.healthy[m.ID] })
			if f.node("a") == nil || len(f.members) != len(f.controlPlaneNodes()) || leaving != nil && 2*len(down) >= len(f.members) {
				t.Fatalf("removing %s leaves %v, of which %v are down", f.name, f.members, down)
			}
		}
	}
	if removals == 0 {
		t.Error("nothing was removed")
	}
}

func TestTheBlocklistKeepsTheNewestThatFit(t *testing.T) {
	for length, want := range map[int]int{4: maxBlocked, 253: 256} {
		var list []string
		for i := range 600 {
			list = withName(list, fmt.Sprintf("%0*d", length, i))
		}
		again := list[0]
		list = withName(list, again)
		if len(list) != want || list[want-1] != again || !strings.HasSuffix(list[want-2], "599") {
			t.Errorf("names of %d characters: kept %d", length, len(list))
		}
		if expression := testutil.Must(policyFor(list)).Spec.Variables[0].Expression; len(expression) > 100_000 {
			t.Errorf("the expression has %d characters", len(expression))
		}
	}
}
