package status

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
)

func TestEvaluateAnAdoptedCluster(t *testing.T) {
	for _, c := range []struct {
		problem string
		change  func(*Observation)
	}{
		{"", func(*Observation) {}},
		{"", func(f *Observation) {
			f.Local, f.Nodes[0].Labels, f.DaemonSets[0].Status.DesiredNumberScheduled = nil, nil, 0
		}},
		{"kubelet: its DaemonSet is missing; run bootlet adopt", func(f *Observation) { f.DaemonSets = nil }},
		{"kubelet: 0 of 1 pods ready", func(f *Observation) { f.DaemonSets[0].Status.NumberReady = 0 }},
		{"node cp: it has no self-hosted kubelet", func(f *Observation) { f.Local.Report.Kubelet.Seat = report.BySystem }},
		{"node other: it is not Ready", func(f *Observation) { f.Nodes[1].Labels = f.Nodes[0].Labels }},
	} {
		facts := healthy(t)
		set, _ := facts.DaemonSet(names.Kubelet)
		set.Labels, facts.Nodes[0].Labels[names.AdoptedLabel] = map[string]string{names.AdoptedLabel: "true"}, "true"
		facts.DaemonSets, facts.Local.Report.Checkpoints = append(facts.DaemonSets[:0], set), nil
		facts.Nodes = append(facts.Nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "other"}})
		c.change(facts)
		got := Evaluate(*facts)
		if got.Healthy != (c.problem == "") || !strings.HasPrefix(strings.Join(Messages(got.Problems), "\n"), c.problem) {
			t.Errorf("want %q, got %q", c.problem, Messages(got.Problems))
		}
	}
}

func TestANodeCannotMakeAClusterLookAdopted(t *testing.T) {
	facts := healthy(t)
	facts.Nodes[0].Labels[names.AdoptedLabel], facts.DaemonSets[0].Status.NumberReady = "true", 0
	if Evaluate(*facts).Healthy {
		t.Error("the API server's DaemonSet was not evaluated")
	}
}
