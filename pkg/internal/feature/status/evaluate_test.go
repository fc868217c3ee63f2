package status

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// healthy is a cluster of one node, seen from that node. Its API server's DaemonSet and checkpoint come first.
func healthy(t *testing.T) *Observation {
	t.Helper()
	now := time.Now()
	own := report.Node{Kubelet: report.Kubelet{
		Seat: report.ByPod, Pod: "kubelet-x", Version: "1.34.3", Serving: true, Proven: true, FallbackVersion: "1.34.3", FallbackReady: true,
	}}
	for _, name := range names.ControlPlane() {
		own.Checkpoints = append(own.Checkpoints, report.Checkpoint{Name: name, Revision: "abc", ServedBy: report.ByPod, Settled: true})
	}
	annotation, err := json.Marshal(own)
	if err != nil {
		t.Fatal(err)
	}
	facts := &Observation{
		Now: now, Local: &LocalNode{Name: "cp", AgentRuns: true, Report: own},
		LeaderResults: map[string]report.LeaderResult{names.Scheduler: {Working: true}},
		Nodes: []corev1.Node{{
			ObjectMeta: metav1.ObjectMeta{
				Name: "cp", Labels: map[string]string{names.ControlPlaneLabel: ""},
				Annotations: map[string]string{names.StatusAnnotation: string(annotation)},
			},
			Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}},
		Leases: []coordinationv1.Lease{{
			ObjectMeta: metav1.ObjectMeta{Name: names.Scheduler},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity: new("cp_1"), LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(now)),
			},
		}},
	}
	for _, name := range append(names.ControlPlane(), names.Controller, names.Kubelet) {
		facts.DaemonSets = append(facts.DaemonSets, appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     appsv1.DaemonSetStatus{DesiredNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberReady: 1},
		})
	}
	return facts
}

func TestEvaluate(t *testing.T) {
	apiServer := func(c report.Checkpoint) func(*Observation) {
		c.Name = names.APIServer
		return func(f *Observation) { f.Local.Report.Checkpoints[0] = c }
	}
	// Each change makes one problem, which begins as given, or none.
	for _, c := range []struct {
		problem string
		change  func(*Observation)
	}{
		{"", func(*Observation) {}},
		{"", func(f *Observation) { f.Local = nil }},
		{"", func(f *Observation) { f.Nodes[0].Annotations = nil }},
		{"", func(f *Observation) { f.Nodes[0].Labels, f.Local.Report.Checkpoints = nil, nil }},
		{"api: connection refused", func(f *Observation) { *f = Observation{APIErr: errors.New("connection\n\trefused"), Local: f.Local} }},

		{"kube-apiserver: its DaemonSet is missing", func(f *Observation) { f.DaemonSets = f.DaemonSets[1:] }},
		{"kube-apiserver: the controller manager has not yet seen", func(f *Observation) { f.DaemonSets[0].Generation++ }},
		{"kube-apiserver: it selects no node", func(f *Observation) { f.DaemonSets[0].Status = appsv1.DaemonSetStatus{} }},
		{"kube-apiserver: its rollout has finished on 0 of 1", func(f *Observation) { f.DaemonSets[0].Status.UpdatedNumberScheduled = 0 }},
		{"kube-apiserver: 0 of 1 pods ready", func(f *Observation) { f.DaemonSets[0].Status.NumberReady = 0 }},
		{"kube-scheduler: it has no leader", func(f *Observation) { f.Now = f.Now.Add(time.Hour) }},
		{"kube-scheduler: it has no leader", func(f *Observation) { f.Leases[0].Spec = coordinationv1.LeaseSpec{} }},
		{"kube-scheduler: its leader did no work", func(f *Observation) { f.LeaderResults[names.Scheduler] = report.LeaderResult{} }},

		{"node cp: it is not Ready: its kubelet has not reported", func(f *Observation) { f.Nodes = nil }},
		{"node cp: it is not Ready: no CNI", func(f *Observation) {
			f.Nodes[0].Status.Conditions[0] = corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Message: "no CNI"}
		}},
		{"node cp: its agent is not running", func(f *Observation) { f.Local.AgentRuns = false }},
		{"node cp: its agent has not reported", func(f *Observation) { f.Local, f.Nodes[0].Annotations[names.StatusAnnotation] = nil, "{" }},

		{"node cp: its agent has not run its checks", func(f *Observation) {
			f.Local.Report.Checks = checks.Results{}
			f.Nodes[0].Annotations[names.StatusAnnotation], f.Local = string(testutil.Must(json.Marshal(f.Local.Report))), nil
		}},
		{"node cp: the check service fails: refused: see DaemonSet", func(f *Observation) {
			f.Local.Report.Checks = checks.Results{checks.Service.From(errors.New("refused"))}
		}},
		{"the check objects fails: gone: run", func(f *Observation) { f.Checks = checks.Results{checks.Objects.From(errors.New("gone"))} }},

		{"node cp: no kubelet has the seat", func(f *Observation) { f.Local.Report.Kubelet.Seat = report.ByNobody }},
		{"node cp: its kubelet is not serving", func(f *Observation) { f.Local.Report.Kubelet.Serving = false }},
		{"node cp: it has no self-hosted kubelet", func(f *Observation) { f.Local.Report.Kubelet.Seat = report.BySystem }},
		{"node cp: kubelet pod kubelet-x is on trial", func(f *Observation) { f.Local.Report.Kubelet.Proven = false }},
		{"node cp: the system kubelet does not stand by", func(f *Observation) { f.Local.Report.Kubelet.FallbackReady = false }},
		{"node cp: kubelet pod kubelet-y is quarantined", func(f *Observation) { f.Local.Report.Kubelet.Quarantined = []string{"kubelet-y"} }},

		{"node cp: kube-apiserver has no checkpoint", func(f *Observation) { f.Local.Report.Checkpoints = f.Local.Report.Checkpoints[1:] }},
		{"node cp: kube-apiserver runs from its checkpoint", apiServer(report.Checkpoint{Revision: "a", ServedBy: report.ByCheckpoint})},
		{"node cp: kube-apiserver is down: no etcd", apiServer(report.Checkpoint{Revision: "a", ServedBy: report.ByNobody, Problem: "no etcd"})},
		{"node cp: kube-apiserver is changing pods", apiServer(report.Checkpoint{Revision: "a", ServedBy: report.ByPod})},
	} {
		facts := healthy(t)
		c.change(facts)
		got := Evaluate(*facts)
		if healthy := c.problem == ""; got.Healthy != healthy || (got.Err() == nil) != healthy || len(got.Nodes) != 1 ||
			!healthy && (len(got.Problems) != 1 || !strings.HasPrefix(got.Problems[0].Message, c.problem)) {
			t.Errorf("want %q, got healthy %t, %d nodes and %q", c.problem, got.Healthy, len(got.Nodes), Messages(got.Problems))
		}
	}
}
