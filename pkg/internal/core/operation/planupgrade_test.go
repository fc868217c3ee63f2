package operation

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestAnUpgradeGoesOneMinorAtATimeWithTheKubeletsLast(t *testing.T) {
	want := []string{"Check cp-1 cp-2", "Fetch cp-1 cp-2", "Fetch w", "Backup cp-1"}
	for _, version := range []string{"1.33.2", "1.34.3"} {
		for _, name := range names.ControlPlane() {
			want = append(want, "Roll "+version+" "+name+" emulating")
		}
		// New settings come with the version that they were written for.
		if version == "1.34.3" {
			want = append(want, "Configure 1.34.3 etcd cp-1", "Configure 1.34.3 etcd cp-2")
		}
		for _, name := range []string{names.APIServer, names.ControllerManager, names.Scheduler, "kube-proxy", names.JoinConfigMap} {
			want = append(want, "Roll "+version+" "+name)
		}
		want = append(want, "RollKubelets "+version+" kubelet", "Record "+version+" cp-1 cp-2")
	}
	u := v1alpha1.Upgrade{Version: "v1.34.3", Via: []string{"1.33.2"}, Config: fileWith("etcd: {extraArgs: [--snapshot-count=5000]}")}
	if plan := wantPlan(t, v1alpha1.Job{Upgrade: &u}, clusterOf("1.32.3", "w", "cp-2", "cp-1"), want...); plan.Task != "Upgrade to 1.34.3" {
		t.Error(plan.Task)
	}
}

func TestAReconfigureTouchesOnlyWhatChanges(t *testing.T) {
	for fields, steps := range map[string][]string{
		"scheduler: {extraArgs: [--v=4]}": {"Roll 1.33.4 kube-scheduler"},
		"kubelet: {extraArgs: [--v=4]}":   {"RollKubelets 1.33.4 kubelet"},
		"extraSANs: [api.example]":        {"Configure 1.33.4 cp-1", "Roll 1.33.4 bootlet-controller"},
		"backups: {keep: 30}":             nil,
	} {
		want := slices.Concat([]string{"Check cp-1", "Backup cp-1"}, steps, []string{"Record 1.33.4 cp-1"})
		job := v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Config: fileWith(fields)}}
		if plan := wantPlan(t, job, clusterOf("1.33.4", "cp-1", "w"), want...); plan.Task != "Reconfigure" || len(plan.Changes) != 1 {
			t.Errorf("%s: %s, %q", fields, plan.Task, plan.Changes)
		}
	}
}

func TestTheAppliedSettingsAreAChangeOnlyAfterAnAbortedOne(t *testing.T) {
	same, cluster := v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Config: fileWith("")}}, clusterOf("1.33.4", "cp-1")
	wantPlan(t, same, cluster)
	cluster.Settings = cluster.Settings.Begin(clusterAt("1.33.4", "--v=4"))
	wantPlan(t, same, cluster, "Check cp-1", "Backup cp-1", "Roll 1.33.4 kube-apiserver", "Record 1.33.4 cp-1")
}

func TestAPlanShowsNoSecret(t *testing.T) {
	u := v1alpha1.Upgrade{Config: fileWith("etcd: {extraArgs: [--initial-cluster-token=hunter2]}")}
	text := string(testutil.Must(json.Marshal(testutil.Must(Plan(v1alpha1.Job{Upgrade: &u}, clusterOf("1.33.4", "cp-1"))))))
	if strings.Contains(text, "hunter2") || !strings.Contains(text, "initial-cluster-token") {
		t.Error(text)
	}
}

func TestAnUpgradeIsRefusedUpFront(t *testing.T) {
	for want, edit := range map[string]func(*v1alpha1.Upgrade, *ClusterState){
		"cannot go back to an earlier minor": func(u *v1alpha1.Upgrade, f *ClusterState) {
			u.Version, *f = "1.33.4", clusterOf("1.34.3", "cp-1")
		},
		"1.99.0 is not supported":  func(u *v1alpha1.Upgrade, _ *ClusterState) { u.Version = "1.99.0" },
		"1.32.5 is not on the way": func(u *v1alpha1.Upgrade, _ *ClusterState) { u.Via = []string{"1.32.5"} },
		"network.dnsDomain: cannot change": func(u *v1alpha1.Upgrade, _ *ClusterState) {
			u.Config = fileWith("network: {dnsDomain: other.local}")
		},
		"goes through 1.33.4, and no bundle": func(u *v1alpha1.Upgrade, _ *ClusterState) { u.Bundles = []v1alpha1.Binary{{Version: "1.34.3"}} },
		"an API server is at 1.34.3 already": func(_ *v1alpha1.Upgrade, f *ClusterState) { f.APIServers = append(f.APIServers, "1.34.3") },
		"node w: ":                           func(_ *v1alpha1.Upgrade, f *ClusterState) { f.Nodes[1].Kubelet = "1.29.0" },
		"no Node has the label":              func(_ *v1alpha1.Upgrade, f *ClusterState) { f.Nodes = f.Nodes[1:] },
		"the kubelet config of node w: featureGates.KubeletCredentialProviders": func(_ *v1alpha1.Upgrade, f *ClusterState) {
			f.Nodes[1].KubeletConfig = []byte(`{"featureGates": {"KubeletCredentialProviders": true}}`)
		},
		"cloud-config": func(_ *v1alpha1.Upgrade, f *ClusterState) {
			f.DaemonSets = append(f.DaemonSets, apiServerOf(f.Settings.Applied, "--cloud-config=/etc/cloud"))
		},
		"pool old: ": func(_ *v1alpha1.Upgrade, f *ClusterState) {
			pool := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: names.PoolPrefix + "old"}}
			pool.Spec.Template.Spec.Containers = []corev1.Container{{Name: names.Kubelet}}
			rollout.PinVersion(pool, "pause", "1.30.0", nil)
			f.DaemonSets = append(f.DaemonSets, pool)
		},
	} {
		u, cluster := v1alpha1.Upgrade{Version: "1.34.3"}, clusterOf("1.32.3", "cp-1", "w")
		edit(&u, &cluster)
		wantRefusal(t, v1alpha1.Job{Upgrade: &u}, cluster, want)
	}
}

// New settings come only with the last version, so the flag would still be there at the first.
func TestAFlagThatAVersionOnTheWayLacksIsRefused(t *testing.T) {
	cluster := clusterOf("1.32.3", "cp-1")
	cluster.Settings.Applied = clusterAt("1.32.3", "--cloud-config=/etc/cloud")
	cluster.DaemonSets = append(cluster.DaemonSets, apiServerOf(cluster.Settings.Applied))
	wantRefusal(t, v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Version: "1.34.3", Config: fileWith("")}}, cluster, "cloud-config")
	if _, err := Plan(v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Version: "1.33.4", Config: fileWith("")}}, cluster); err != nil {
		t.Errorf("with one minor, the settings take it out in time: %v", err)
	}
}

func TestAnUpgradeThatChangesNothingSavesNoBackup(t *testing.T) {
	for _, u := range []v1alpha1.Upgrade{{Version: "1.34.3"}, {Version: "1.34.3", Config: fileWith("")}} {
		wantPlan(t, v1alpha1.Job{Upgrade: &u}, clusterOf("1.34.3", "cp-1"),
			"Check cp-1", "Fetch cp-1", "RollKubelets 1.34.3 kubelet", "Record 1.34.3 cp-1")
	}
}
