package status

import (
	"encoding/json"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
)

func TestAProblemsKindDoesNotDependOnItsText(t *testing.T) {
	facts := healthy(t)
	facts.DaemonSets[0].Status.NumberReady = 0
	facts.Nodes[0].Status.Conditions[0].Status = corev1.ConditionFalse
	facts.Local.Report.Checkpoints[0] = report.Checkpoint{
		Name: names.APIServer, Revision: "a", Problem: "pod x: " + NotReadyPrefix + "no etcd",
	}
	var kinds []ProblemKind
	for _, problem := range Evaluate(*facts).Problems {
		kinds = append(kinds, problem.Kind)
		if (problem.Node == facts.Local.Name) == (problem.Kind == ComponentUnhealthy) {
			t.Errorf("%q is about node %q", problem.Message, problem.Node)
		}
	}
	if want := []ProblemKind{ComponentUnhealthy, NodeNotReady, NodeUnhealthy}; !slices.Equal(kinds, want) {
		t.Errorf("got kinds %v, want %v", kinds, want)
	}
}

func TestProblemsAreStringsInJSON(t *testing.T) {
	text, err := json.Marshal([]Problem{{NodeNotReady, "a", "node a: down"}})
	if err != nil || string(text) != `["node a: down"]` {
		t.Fatalf("got %s, %v", text, err)
	}
	var read []Problem
	if err := json.Unmarshal(text, &read); err != nil || !slices.Equal(Messages(read), []string{"node a: down"}) {
		t.Errorf("read %v, %v", read, err)
	}
}
