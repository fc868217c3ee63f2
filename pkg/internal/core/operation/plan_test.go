package operation

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
)

func TestARenewalTakesTheControlPlaneOneNodeAtATime(t *testing.T) {
	job := v1alpha1.Job{RenewCertificates: &v1alpha1.RenewCertificates{}}
	wantPlan(t, job, clusterOf("1.34.3", "w-2", "cp-2", "w-1", "cp-1"), "Renew cp-1", "Renew cp-2", "Renew w-1 w-2")
	wantPlan(t, job, clusterOf("1.34.3", "cp-1"), "Renew cp-1")
}

func TestARotationEndsEachStageEverywhereBeforeTheNext(t *testing.T) {
	cluster := clusterOf("1.34.3", "w", "cp-2", "cp-1")
	want := []string{
		"Check cp-1 cp-2", "Backup cp-1", "NewAuthorities cp-1", "AnnounceCA",
		"Trust cp-1", "Trust cp-2", "Trust w", "Restart kube-apiserver",
		"Reissue cp-1", "Reissue cp-2", "Reissue w", "CheckDependents",
		"Drop cp-1", "Drop cp-2", "Drop w", "Restart kube-apiserver", "PublishCA",
		"Restart kube-proxy", "Restart coredns", "Restart bootlet-controller", "Backup cp-1",
	}
	wantPlan(t, v1alpha1.Job{RotateCA: &v1alpha1.RotateCA{}}, cluster, want...)

	cluster.Settings.Applied.KubeProxy.Disabled, cluster.Settings.Applied.CoreDNS.Disabled = true, true
	wantPlan(t, v1alpha1.Job{RotateCA: &v1alpha1.RotateCA{Force: true}}, cluster, slices.DeleteFunc(want, func(step string) bool {
		return step == "CheckDependents" || step == "Restart kube-proxy" || step == "Restart coredns"
	})...)
}

func TestRebootsTakeTheWorkersFirst(t *testing.T) {
	cluster := clusterOf("1.34.3", "cp-3", "w", "cp-2", "cp-1")
	wantPlan(t, v1alpha1.Job{Reboot: &v1alpha1.Reboot{}}, cluster, "Reboot w", "Reboot cp-1", "Reboot cp-2", "Reboot cp-3")
	wantPlan(t, v1alpha1.Job{Reboot: &v1alpha1.Reboot{Nodes: []string{"cp-2", "w", "cp-2"}}}, cluster, "Reboot w", "Reboot cp-2")
	wantRefusal(t, v1alpha1.Job{Reboot: &v1alpha1.Reboot{Nodes: []string{"w", "gone"}}}, cluster, "no node gone")
}

func TestARebootCostsTheAPIOnlyIfAllowed(t *testing.T) {
	first := v1alpha1.Job{Reboot: &v1alpha1.Reboot{Nodes: []string{"cp-1"}}}
	one, two := clusterOf("1.34.3", "cp-1", "w"), clusterOf("1.34.3", "cp-1", "cp-2")
	wantRefusal(t, v1alpha1.Job{Reboot: &v1alpha1.Reboot{}}, one, "while cp-1 reboots: that takes 3")
	wantRefusal(t, first, two, "--allow-downtime")
	wantPlan(t, v1alpha1.Job{Reboot: &v1alpha1.Reboot{Nodes: []string{"w"}}}, one, "Reboot w")
	wantPlan(t, v1alpha1.Job{Reboot: &v1alpha1.Reboot{AllowDowntime: true}}, one, "Reboot w", "Reboot cp-1")

	one.Settings.Applied.Etcd.External = new(config.ExternalEtcd)
	two.Settings = one.Settings
	wantRefusal(t, first, one, "that takes 2")
	wantPlan(t, first, two, "Reboot cp-1")
}

func TestANewBootletIsTriedOnOneNodeAtATime(t *testing.T) {
	job, cluster := v1alpha1.Job{Bootlet: &v1alpha1.Bootlet{Builds: []v1alpha1.Binary{{Arch: "amd64"}}}}, clusterOf("1.34.3", "cp-1", "w")
	wantPlan(t, job, cluster, "Fetch w cp-1", "TryBootlet w", "TryBootlet cp-1", "Restart bootlet-controller")
	cluster.Nodes[1].Arch = "arm64"
	wantRefusal(t, job, cluster, "node w needs a build of bootlet for arm64")
}

func TestAnAdoptedClusterLeavesKubeadmItsOwn(t *testing.T) {
	cluster := ClusterState{Adopted: true, Nodes: clusterOf("1.33.4", "cp-1", "w").Nodes}
	for _, job := range []v1alpha1.Job{
		{Upgrade: &v1alpha1.Upgrade{Version: "1.34.3"}}, {RenewCertificates: &v1alpha1.RenewCertificates{}}, {RotateCA: &v1alpha1.RotateCA{}},
	} {
		wantRefusal(t, job, cluster, "use 'kubeadm upgrade' or 'kubeadm certs'")
	}
	wantPlan(t, v1alpha1.Job{Reboot: &v1alpha1.Reboot{}}, cluster, "Reboot w", "Reboot cp-1")

	job := v1alpha1.Job{Bootlet: &v1alpha1.Bootlet{Builds: []v1alpha1.Binary{{Arch: "amd64"}}}}
	wantRefusal(t, job, cluster, "--bootlet-url")
	job.Bootlet.Builds[0].URL = "https://example.com/bootlet"
	wantPlan(t, job, cluster, "Fetch w cp-1", "TryBootlet w", "TryBootlet cp-1", "Restart bootlet-controller")
}

func TestAJobOfANewerReleaseIsRefused(t *testing.T) {
	wantRefusal(t, v1alpha1.Job{}, clusterOf("1.34.3", "cp-1"), "upgrade bootlet first")
}

func TestAJobIsTheSameHoweverItsConfigIsSpelled(t *testing.T) {
	job := func(config string) v1alpha1.Job {
		return v1alpha1.Job{Upgrade: &v1alpha1.Upgrade{Config: json.RawMessage(config)}}
	}
	one := job(`{"a": 1, "b": [2]}`)
	if !one.Equal(job(`{"b":[2],"a":1}`)) || one.Equal(job(`{"a":1,"b":[3]}`)) || one.Equal(v1alpha1.Job{RotateCA: &v1alpha1.RotateCA{}}) {
		t.Error("jobs are told apart by more, or less, than their content")
	}
}
