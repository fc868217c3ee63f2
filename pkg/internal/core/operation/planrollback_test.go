package operation

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func rollbackJob() v1alpha1.Job { return v1alpha1.Job{Rollback: &v1alpha1.Rollback{Operation: "up"}} }

// model runs the steps of Operations on the settings and on the API server's DaemonSet, as the controller does.
type model struct {
	ClusterState
	apiServer []byte
}

func newModel(version string) *model {
	m := &model{ClusterState: clusterOf(version, "cp-1", "w")}
	m.apiServer = testutil.Must(json.Marshal(apiServerOf(m.Settings.Applied, "--v=3")))
	return m
}

// run plans a job, and runs at most that many of its steps. An upgrade becomes the Operation that a rollback takes back.
func (m *model) run(job v1alpha1.Job, steps int) v1alpha1.Status {
	status := testutil.Must(Plan(job, m.ClusterState))
	for i := range status.Steps[:min(steps, len(status.Steps))] {
		step := &status.Steps[i]
		if step.State = v1alpha1.StateDone; step.Version == "" {
			continue
		}
		m.Settings = m.Settings.Begin(testutil.Must(m.Settings.SettingsFor(job, status, *step)))
		switch {
		case step.Object != nil && step.Object.Name == names.APIServer:
			m.apiServer = testutil.Must(m.Settings.Merge(*step.Object, m.apiServer, m.Settings.Next()))
		case step.Action == v1alpha1.Record && job.Rollback != nil:
			m.Settings = m.Settings.FinishRollback(status.Undoes)
		case step.Action == v1alpha1.Record:
			m.Settings = m.Settings.Finish("uid")
		}
	}
	if status.Phase = v1alpha1.Aborted; steps >= len(status.Steps) {
		status.Phase = v1alpha1.Succeeded
	}
	if job.Upgrade != nil {
		m.TakenBack = &v1alpha1.Operation{ObjectMeta: metav1.ObjectMeta{Name: "up", UID: "uid"}, Spec: v1alpha1.Spec{Job: job}, Status: status}
	}
	return status
}

// server returns the API server's image and its sorted flags.
func (m *model) server() string {
	var set appsv1.DaemonSet
	testutil.Must(set, json.Unmarshal(m.apiServer, &set))
	container := set.Spec.Template.Spec.Containers[0]
	return container.Image + " " + strings.Join(slices.Sorted(slices.Values(container.Command)), " ")
}

func TestEveryUpgradeGoesBackUntilTheMarkedStep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, u := range []v1alpha1.Upgrade{
		{Version: "1.33.5"}, {Version: "1.34.3"}, {Config: fileWith("apiServer: {extraArgs: [--event-ttl=2h]}, extraSANs: [a.example]")},
		{Version: "1.34.3", Config: fileWith("apiServer: {extraArgs: [--event-ttl=2h]}")},
	} {
		job := v1alpha1.Job{Upgrade: &u}
		for steps := range len(newModel("1.33.4").run(job, 0).Steps) + 1 {
			m := newModel("1.33.4")
			before := m.server()
			if m.run(job, steps).IsPastReturn() {
				wantRefusal(t, rollbackJob(), m.ClusterState, "no way back")
				continue
			}
			// The rollback is aborted once, too.
			m.run(rollbackJob(), random.IntN(4))
			if m.Settings.Previous != nil || len(m.Settings.Unfinished) > 0 {
				m.run(rollbackJob(), 100)
			}
			if m.server() != before || !sameJSON(m.Settings, newModel("1.33.4").Settings) {
				t.Errorf("%+v after %d steps: got %s\nwant %s", u, steps, m.server(), before)
			}
		}
	}
}

func TestTheFirstHalfGoesBackWithoutAnyNode(t *testing.T) {
	m := newModel("1.33.4")
	status := m.run(v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Version: "1.34.3"}}, 7)
	if server := m.server(); !strings.Contains(server, ":v1.34.3 ") || !strings.Contains(server, "--emulated-version=kube=1.33") {
		t.Error(server)
	}
	status.Phase = v1alpha1.Running
	held := Advance(v1alpha1.Controls{Hold: new(true)}, status, time.Now())
	if !IsBetweenHalves(held) || Advance(v1alpha1.Controls{Hold: new(false)}, held, time.Now()).Phase != v1alpha1.Running {
		t.Errorf("it is not held, or stays so: %+v", held)
	}
	wantPlan(t, rollbackJob(), m.ClusterState,
		"Roll 1.33.4 kube-scheduler", "Roll 1.33.4 kube-controller-manager", "Roll 1.33.4 kube-apiserver", "Record 1.33.4")
}

func TestAnUpgradeThatIsPastReturnNeverEmulatesAgain(t *testing.T) {
	m, job := newModel("1.33.4"), v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Version: "1.34.3"}}
	m.run(job, 8)
	again := m.run(job, 100)
	if slices.ContainsFunc(again.Steps, func(s v1alpha1.Step) bool { return s.Emulates != "" }) || strings.Contains(m.server(), "emulated") {
		t.Errorf("%+v\n%s", again.Steps, m.server())
	}
}

func TestASecondMinorGoesBackToTheFirst(t *testing.T) {
	m, job := newModel("1.32.3"), v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Version: "1.34.3"}}
	m.run(job, 1+slices.IndexFunc(newModel("1.32.3").run(job, 0).Steps, func(s v1alpha1.Step) bool { return s.Emulates == "1.33" }))
	if plan := m.run(rollbackJob(), 100); plan.Task != "Roll back to 1.33.4" || !strings.Contains(m.server(), ":v1.33.4 ") {
		t.Errorf("%s: %s", plan.Task, m.server())
	}
}

func TestEtcdMovesOnlyAsItsGuideAllows(t *testing.T) {
	to := func(version string) v1alpha1.Job {
		return v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Config: fileWith("etcd: {version: " + version + "}")}}
	}
	m := newModel("1.34.3")
	wantRefusal(t, to("3.5.30"), m.ClusterState, "cannot go back")
	m.Settings.Applied.Etcd.Version = "3.5.21"
	wantRefusal(t, to("3.6.5"), m.ClusterState, "3.5.26")
	if m.run(to("3.5.30"), 100).IsPastReturn() || !m.run(to("3.6.5"), 3).IsPastReturn() {
		t.Error("only a new minor closes the way back")
	}
	wantRefusal(t, rollbackJob(), m.ClusterState, "etcd may have stored")
}

func TestOnlyNodesWithTheNewBootletGoBack(t *testing.T) {
	cluster := clusterOf("1.34.3", "cp-1", "w-1", "w-2")
	cluster.Nodes[0].Bootlet = report.BootletUpgrade{From: "a", To: "new"}
	cluster.Nodes[1].Bootlet = report.BootletUpgrade{From: "b", To: "new"}
	cluster.Nodes[2].Bootlet = report.BootletUpgrade{From: "c", To: "b"}
	cluster.TakenBack = &v1alpha1.Operation{}
	cluster.TakenBack.Spec.Bootlet = &v1alpha1.Bootlet{Builds: []v1alpha1.Binary{{SHA256: "new"}}}
	plan := wantPlan(t, rollbackJob(), cluster, "TryBootlet w-1", "TryBootlet cp-1", "Restart bootlet-controller")
	if plan.Steps[0].Build.SHA256 != "b" || plan.Steps[1].Build.SHA256 != "a" {
		t.Errorf("%+v", plan.Steps)
	}
	cluster.TakenBack.Status.Phase = v1alpha1.Running
	wantRefusal(t, rollbackJob(), cluster, "pause")
	cluster.TakenBack.Spec = v1alpha1.Spec{Job: v1alpha1.Job{RotateCA: &v1alpha1.RotateCA{}}}
	wantRefusal(t, rollbackJob(), cluster, "cannot be taken back")
}

func TestAPlanWarnsOfAPIsThatTheUpgradeRemoves(t *testing.T) {
	cluster := clusterOf("1.33.4", "cp-1")
	cluster.Deprecated = []DeprecatedAPI{
		{"a.io", "v1beta1", "gone", "1.34"}, {"a.io", "v1beta1", "gone", "1.34"},
		{"b.io", "v1beta1", "later", "1.35"}, {"", "v1", "endpoints", ""},
	}
	for version, want := range map[string]int{"1.33.5": 0, "1.34.3": 1, "1.35.12": 2} {
		if got := testutil.Must(Plan(v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Version: version}}, cluster)).Warnings; len(got) != want {
			t.Errorf("%s: %q", version, got)
		}
	}
}

func TestAnAbortedUpgradeIsNotTakenBackOnceAnotherHasBegun(t *testing.T) {
	m := newModel("1.33.4")
	m.run(v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Version: "1.33.5"}}, 5)
	m.LastUpgrade = LastUpgrade([]*v1alpha1.Operation{m.TakenBack, {Spec: v1alpha1.Spec{Job: rollbackJob()}}})
	if plan := testutil.Must(Plan(rollbackJob(), m.ClusterState)); m.LastUpgrade != "up" || len(plan.Steps) == 0 {
		t.Errorf("the last upgrade is %q, and the plan %+v", m.LastUpgrade, plan)
	}
	m.LastUpgrade = "later"
	wantRefusal(t, rollbackJob(), m.ClusterState, "later has continued")
}

func TestARepeatedUpgradeDoesNotGoBackToItsOwnKubelets(t *testing.T) {
	m, job := newModel("1.33.4"), v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Version: "1.33.5"}}
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: names.Kubelet}}
	set.Spec.Template.Spec.Containers = []corev1.Container{{Image: "pause", Env: []corev1.EnvVar{
		{Name: nodestate.VersionEnv, Value: "1.33.3"}, {Name: nodestate.SHA256EnvPrefix + "AMD64", Value: "sum"},
	}}}
	m.DaemonSets = []*appsv1.DaemonSet{set}
	if first, again := m.run(job, 5).Before, m.run(job, 0).Before; len(first.Kubelets) != 1 || len(again.Kubelets) != 0 {
		t.Errorf("first %+v, then %+v", first, again)
	}
}

func TestSettingsThatEmulateTheOldMinorAreRefused(t *testing.T) {
	u := v1alpha1.Upgrade{Version: "1.34.3", Config: fileWith("apiServer: {extraArgs: [--emulated-version=1.33, --v=2]}")}
	wantRefusal(t, v1alpha1.Job{Upgrade: &u}, clusterOf("1.33.4", "cp-1"), "--emulated-version")
}

func TestAFirstHalfThatARecoveryHasHaltedDoesNotGoBackUnasked(t *testing.T) {
	for message, want := range map[string]bool{"it crashes": true, HaltedByRecovery: false} {
		step := v1alpha1.Step{Emulates: "1.33", State: v1alpha1.StateFailed, Message: message}
		if HasFailedInFirstHalf(v1alpha1.Status{Phase: v1alpha1.Failed, Steps: []v1alpha1.Step{step}}) != want {
			t.Errorf("%s: want %v", message, want)
		}
	}
}
