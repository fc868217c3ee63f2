//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const (
	// listServerVersions prints each control-plane DaemonSet's version, and the minor that it emulates.
	listServerVersions = `kubectl -n kube-system get ds kube-{apiserver,controller-manager,scheduler} -o yaml |
		grep -oP '(image: .*:|emulated-version=)\K\S+' | sort -u | xargs`
	emulating = "kube=1.33 v1.34.3"
	// servesNewAPI succeeds if the API server has a group that is new in 1.34.
	servesNewAPI = "kubectl get --raw /apis/resource.k8s.io/v1"
	keepPods     = " --drain never"
)

// newRollbackFleet returns two nodes of that version with a steady workload.
func newRollbackFleet(t *testing.T, cp *framework.Node) framework.Fleet {
	t.Helper()
	f := framework.FleetOf(cp, cp.AddNode(t))
	f.StartSteadyWorkload(t)
	f.WaitHealthy(t)
	return f
}

func expectBackAt(t *testing.T, f framework.Fleet, version string) {
	t.Helper()
	f.ExpectOutput(t, listServerVersions, "v"+version)
	f.ExpectUpgradedTo(t, version)
	f.ExpectOutput(t, "bootlet status | grep -c 'between\\|unfinished' || true", "0")
}

func TestMinorRollbacks(t *testing.T) {
	cp := framework.NewWatchedNode(t)
	cp.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
	cp.Sh(t, "bootlet up --config cluster.yaml --kubernetes-version 1.33.4 "+
		"--apiserver-arg=--runtime-config=admissionregistration.k8s.io/v1beta1=true")
	f := newRollbackFleet(t, cp)

	f.Step(t, "the plan warns of an API that is in use and will go, and marks the end of the way back", func(t *testing.T) {
		const warnings = "bootlet upgrade 1.34.3 --dry-run" + keepPods + " | grep -c 'clients still use\\|unknown whether' || true"
		f.ExpectOutput(t, warnings, "0")
		f.Sh(t, "kubectl get --raw /apis/admissionregistration.k8s.io/v1beta1/validatingadmissionpolicies")
		t.Log(f.Sh(t, "bootlet upgrade 1.34.3 --dry-run"+keepPods+" | tee plan"))
		f.Sh(t, "grep 'validatingadmissionpolicies of admissionregistration.k8s.io/v1beta1, which Kubernetes 1.34 removes' plan; "+
			"grep -B1 'no way back' plan | grep 'Roll kube-apiserver to 1.34.3$'")
		f.ExpectFailure(t, "bootlet upgrade 1.33.4 --hold", "no step to hold")
	})

	f.Step(t, "a held upgrade goes back, though killed at each step, with no failed request", func(t *testing.T) {
		f.ForbidFailedRequests(t)
		f.RunWithKills(t, "upgrade 1.34.3 --hold"+keepPods, "Paused")
		f.ExpectOutput(t, listServerVersions, emulating)
		f.ExpectFailure(t, servesNewAPI, "NotFound")
		f.WaitFor(t, "a healthy cluster with both ways out", "bootlet status | grep 'between Kubernetes 1.33.4 and 1.34.3.*resume.*rollback'")
		f.ExpectFailure(t, framework.KubeletCommand("upgrade 1.34.3"), "newer than the API server")
		f.Sh(t, "kubectl create configmap while-held; bootlet backup save /root/held.backup")
		f.RunWithKills(t, "operation rollback", "Succeeded")
		expectBackAt(t, f, "1.33.4")
		f.Sh(t, "kubectl get configmap while-held")
	})

	f.Step(t, "a failure in the first half goes back unasked", func(t *testing.T) {
		f.ForbidFailedRequests(t)
		const image = "registry.k8s.io/kube-controller-manager:v1.34.3"
		f.Sh(t, "ctr -n k8s.io images tag --force registry.k8s.io/kube-scheduler:v1.34.3 "+image)
		f.ExpectFailure(t, framework.OperationCommand("upgrade 1.34.3"+keepPods), "kube-controller-manager", "the rollback has succeeded")
		expectBackAt(t, f, "1.33.4")
		f.Sh(t, "ctr -n k8s.io images rm "+image)
	})

	f.Step(t, "a backup of the held cluster recovers, and a check that then fails takes it back", func(t *testing.T) {
		t.Log(f.Sh(t, "bootlet recover --yes --backup /root/held.backup 2>&1"))
		f.ExpectOutput(t, listServerVersions, emulating)
		f.Sh(t, "kubectl get configmap while-held; kubectl -n kube-system scale deploy/coredns --replicas 0")
		f.Sh(t, "kubectl wait --for jsonpath=.status.takenBackBy --timeout 4m $(kubectl get operations -o name | grep upgrade-)")
		t.Log(f.Sh(t, "bootlet operation list; "+framework.OperationCommand("operation status --wait")))
		f.Sh(t, "kubectl -n kube-system scale deploy/coredns --replicas 2")
		expectBackAt(t, f, "1.33.4")
	})

	f.Step(t, "after an abort in the second half, status gives both ways, and a backup of that state recovers", func(t *testing.T) {
		f.Sh(t, framework.OperationCommand("upgrade 1.34.3 --hold"+keepPods)+"; "+framework.OperationCommand("operation step"))
		f.Sh(t, servesNewAPI)
		f.ExpectFailure(t, "bootlet operation rollback", "no way back")
		f.Sh(t, "bootlet operation abort")
		f.ExpectFailure(t, "bootlet status", "between Kubernetes 1.33.4 and 1.34.3", "bootlet upgrade 1.34.3", "recover --backup")
		f.ExpectFailure(t, "bootlet operation rollback", "no way back")
		f.Sh(t, "bootlet backup save /root/between.backup; bootlet recover --yes --backup /root/between.backup; "+servesNewAPI)
		f.Sh(t, "bootlet upgrade 1.34.3 --dry-run"+keepPods+" >plan; ! grep 'emulating\\|no way back' plan")
		f.Sh(t, framework.OperationCommand("upgrade 1.34.3"+keepPods))
		expectBackAt(t, f, "1.34.3")
		f.ExpectFailure(t, "bootlet operation rollback", "no way back")
	})
}

func TestOtherRollbacks(t *testing.T) {
	f := newRollbackFleet(t, framework.NewQuickClusterAt(t, "1.34.0"))
	settings := f.Sh(t, "bootlet config show")

	f.Step(t, "a patch upgrade that has succeeded goes back with no network, though killed at each step", func(t *testing.T) {
		f.ForbidFailedRequests(t)
		f.Sh(t, framework.OperationCommand("upgrade 1.34.3"))
		f.StopServices(t, lab.Registry, lab.FileServer)
		f.RunWithKills(t, "operation rollback", "Succeeded")
		f.StartServices(t, lab.Registry, lab.FileServer)
		expectBackAt(t, f, "1.34.0")
		f.ExpectOutput(t, "bootlet config show", settings)
		f.ExpectFailure(t, "bootlet operation rollback", "no longer")
	})

	f.Step(t, "a change of settings that has failed goes back", func(t *testing.T) {
		f.ForbidFailedRequests(t)
		f.ExpectFailure(t, framework.Reconfigure("scheduler: {extraArgs: [--tls-min-version=none]}"), "cannot start", "'rollback'")
		t.Log(f.Sh(t, framework.OperationCommand("operation rollback")+" 2>&1"))
		f.Sh(t, "! kubectl -n kube-system get ds kube-scheduler -o yaml | grep tls-min-version")
		expectBackAt(t, f, "1.34.0")
		f.ExpectOutput(t, "bootlet config show", settings)
	})

	f.Step(t, "a new bootlet goes back", func(t *testing.T) {
		f.Sh(t, framework.OperationCommand("upgrade --bootlet "+f.GoodBuild(t, "new")))
		f.ExpectBootlet(t, "/root/bootlet-new")
		t.Log(f.Sh(t, framework.OperationCommand("operation rollback")+" 2>&1"))
		for _, n := range f.All() {
			n.ExpectBootlet(t, "/usr/local/bin/bootlet")
		}
	})
}

func TestAWorkerCatchesUpWithoutANetwork(t *testing.T) {
	cp := framework.NewQuickClusterAt(t, "1.34.0")
	worker := framework.NewNode(t, framework.WithoutImages)
	worker.Sh(t, cp.JoinCommand(t))
	bundle := cp.MakeBundle(t, "1.34.3")
	cp.StopServices(t, lab.Registry, lab.FileServer)
	worker.CutPower(t)
	cp.Sh(t, "kubectl wait --for condition=Ready=Unknown --timeout 3m node/"+worker.Name)
	cp.Sh(t, framework.OperationCommand("upgrade 1.34.3 --bundle "+bundle)+" | grep 'left out: "+worker.Name+"'")
	worker.Boot(t)
	framework.FleetOf(cp, worker).ExpectUpgradedTo(t, "1.34.3")
	for _, n := range []*framework.Node{cp, worker} {
		n.WaitFor(t, "the bundles to go", "test ! -e /var/lib/bootlet/bundles")
	}
}
