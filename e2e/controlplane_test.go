//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// changeControlPlane cuts the power, and makes bad edits to the control plane.
func changeControlPlane(t *testing.T, n *framework.Node) {
	n.Subtest(t, "it returns from a power cut with no registry, and its pods replace the checkpoints", func(t *testing.T) {
		n.ExpectSurvivesPowerCut(t)
		n.ExpectOutput(t, "journalctl -b -u bootlet | grep -c 'started a checkpoint as a static pod'", "3")
	})

	n.Subtest(t, "bad edits stall, also across a power cut, and undo ends them", func(t *testing.T) {
		expectEditsStall(t, n, true, map[string]badEdit{
			"kube-apiserver":          {framework.AddFlag("kube-apiserver", "--no-such-flag"), "unknown flag"},
			"kube-controller-manager": {framework.AddFlag("kube-controller-manager", "--kubeconfig=/etc/kubernetes/none.conf"), "none.conf"},
			"kube-scheduler":          {"kubectl -n kube-system set image ds/kube-scheduler kube-scheduler=registry.lab.test/none:1", "ImagePull"},
		})
	})
}

// TestAPIServerRollout checks that an ordinary client sees no failed request while a good edit of the API server rolls out.
func TestAPIServerRollout(t *testing.T) {
	n := framework.NewCluster(t)
	old := n.Status(t).Checkpoint("kube-apiserver").Revision
	var clients []func() framework.ClientStats
	for _, kind := range []framework.ClientOptions{
		{Name: "kept connection", Retries: true}, {Name: "fresh connections", Retries: true, NewConnections: true},
		{Name: "kept connection, no retries"}, {Name: "fresh connections, no retries", NewConnections: true},
	} {
		clients = append(clients, n.StartClient(t, kind))
	}
	n.Sh(t, framework.AddFlag("kube-apiserver", "--v=1"))
	n.WaitForStatus(t, "the new revision", func(s framework.NodeStatus) bool { return s.Checkpoint("kube-apiserver").Previous == old })
	n.WaitHealthy(t)
	for _, stop := range clients {
		if seen := stop(); !seen.SawNoOutage() {
			t.Errorf("%s: %s", seen.Options.Name, seen)
		}
	}
}

func TestControlPlaneDeletions(t *testing.T) {
	n := framework.NewCluster(t)

	n.Subtest(t, "deleted pods come back, and the API keeps serving", func(t *testing.T) {
		n.ForbidAPIOutage(t)
		n.Sh(t, "kubectl -n kube-system delete pod --wait=false -l 'k8s-app in ("+strings.Join(framework.ControlPlaneComponents(), ",")+")'")
		n.WaitFor(t, "the old pods to go", "! kubectl -n kube-system get pods | grep Terminating")
		n.WaitHealthy(t)
	})

	n.Subtest(t, "deleted DaemonSets can be applied again", func(t *testing.T) {
		n.ForbidAPIOutage(t)
		n.Sh(t, "kubectl -n kube-system delete ds "+strings.Join(framework.ControlPlaneComponents(), " "))
		n.WaitForOutput(t, "the pods to go",
			"kubectl -n kube-system get pods -o name -l 'k8s-app in ("+strings.Join(framework.ControlPlaneComponents(), ",")+")'", "")
		n.RunJob(t)
		for _, name := range framework.ControlPlaneComponents() {
			n.Sh(t, "kubectl apply -f "+framework.AssetDir+"/manifests/"+name+".yaml")
		}
		n.WaitHealthy(t)
	})
}

// badEdit is a script that breaks a DaemonSet, and a text that the status of its new pod must then contain.
type badEdit struct{ script, failure string }

// expectEditsStall makes the edits, checks that the last good revisions keep serving, and undoes the edits.
func expectEditsStall(t *testing.T, n *framework.Node, powerCut bool, edits map[string]badEdit) {
	t.Helper()
	before := n.Status(t)
	expectLastGood := func(t *testing.T) {
		t.Helper()
		n.RunJob(t)
		for name := range edits {
			if got, want := n.Status(t).Checkpoint(name).Revision, before.Checkpoint(name).Revision; got != want {
				t.Errorf("%s: the checkpoint is now of revision %s, not %s", name, got, want)
			}
			n.ExpectFailure(t, "kubectl -n kube-system rollout status --timeout 1s ds/"+name, "timed out")
		}
	}
	t.Run("while it stalls", func(t *testing.T) {
		n.ForbidAPIOutage(t)
		for _, edit := range edits {
			n.Sh(t, edit.script)
		}
		for name, edit := range edits {
			n.WaitFor(t, name+"'s new pod to fail", "kubectl -n kube-system get pods -l k8s-app="+name+
				" -o jsonpath='{.items[*].status.containerStatuses}' | grep -q '"+edit.failure+"'")
		}
		expectLastGood(t)
	})
	if powerCut {
		n.PowerCycleOffline(t)
		expectLastGood(t)
	}
	for name := range edits {
		n.Sh(t, "kubectl -n kube-system rollout undo ds/"+name)
	}
	n.WaitHealthy(t)
}

// TestDeadLeadersLease checks that the agent frees the Lease of a leader that has ended, and of no other.
func TestDeadLeadersLease(t *testing.T) {
	const freed = "journalctl -u bootlet --since @%s | grep -c 'freed the Lease.*kube-controller-manager' || true"
	n := framework.NewCluster(t)
	for _, end := range []func(){
		func() { n.Sh(t, framework.SignalContainer("KILL", "kube-controller-manager")) },
		func() { n.PowerCycleOffline(t) },
	} {
		since := n.Sh(t, "date +%s")
		end()
		n.WaitForOutput(t, "the Lease to be freed", fmt.Sprintf(freed, since), "1")
		n.WaitHealthy(t)
	}
	since := n.Sh(t, "date +%s")
	n.Sh(t, "systemctl restart bootlet; sleep 5")
	n.ExpectOutput(t, fmt.Sprintf(freed, since), "0")

	// Each change of a pod makes the agent look at the Leases, which must not cost a connection each time.
	n.Sh(t, `for i in $(seq 20); do kubectl -n kube-system annotate --overwrite pod -l k8s-app=kube-proxy change=$i; done
		connections=$(ss -Htnp | grep -c "pid=$(systemctl show bootlet -p MainPID --value),")
		echo $connections connections; [ $connections -lt 20 ]`)
}

func TestControlPlaneEdits(t *testing.T) {
	n := framework.NewCluster(t)
	n.Subtest(t, "a wrong etcd prefix, and other users' kubeconfigs", func(t *testing.T) {
		expectEditsStall(t, n, true, map[string]badEdit{
			"kube-apiserver": {framework.AddFlag("kube-apiserver", "--etcd-prefix=/elsewhere"), "does not show this cluster"},
			"kube-controller-manager": {replaceInDaemonSet("kube-controller-manager",
				`path": "/etc/kubernetes/controller-manager`, `path": "/etc/kubernetes/scheduler`), "its user may not"},
			"kube-scheduler": {replaceInDaemonSet("kube-scheduler",
				`path": "/etc/kubernetes/scheduler`, `path": "/etc/kubernetes/controller-manager`), "its user may not"},
		})
	})
	n.Subtest(t, "a wrong etcd address, and unknown flags", func(t *testing.T) {
		expectEditsStall(t, n, false, map[string]badEdit{
			"kube-apiserver":          {replaceInDaemonSet("kube-apiserver", "127.0.0.1:2379", "127.0.0.1:9"), "failed its test start"},
			"kube-controller-manager": {framework.AddFlag("kube-controller-manager", "--no-such-flag"), "unknown flag"},
			"kube-scheduler":          {framework.AddFlag("kube-scheduler", "--no-such-flag"), "unknown flag"},
		})
	})
	n.Subtest(t, "missing images", func(t *testing.T) {
		expectEditsStall(t, n, false, map[string]badEdit{
			"kube-apiserver": {"kubectl -n kube-system set image ds/kube-apiserver kube-apiserver=registry.lab.test/none:1", "ImagePull"},
			"kube-controller-manager": {"kubectl -n kube-system set image ds/kube-controller-manager " +
				"kube-controller-manager=registry.lab.test/none:1", "ImagePull"},
		})
	})

	n.Subtest(t, "the API serves while its new pod is held up for minutes", func(t *testing.T) {
		n.ForbidAPIOutage(t)
		old := n.Status(t).Checkpoint("kube-apiserver").Revision
		n.Sh(t, `kubectl -n kube-system patch ds kube-apiserver `+
			`-p '{"spec":{"template":{"spec":{"initContainers":[{"name":"wait","image":"`+lab.BusyboxImage+
			`","command":["sh","-c","until [ -e /gate/open ]; do sleep 1; done"],"volumeMounts":[{"name":"gate","mountPath":"/gate"}]}],`+
			`"volumes":[{"name":"gate","hostPath":{"path":"/root/gate","type":"DirectoryOrCreate"}}]}}}}'`)
		framework.Consistently(t, "the API should be ready", 2*time.Minute, n.Succeeds(t, "kubectl get --raw /readyz"))
		n.Sh(t, "touch /root/gate/open; sync")
		n.WaitForStatus(t, "the new revision", func(s framework.NodeStatus) bool { return s.Checkpoint("kube-apiserver").Previous == old })
		n.WaitHealthy(t)
	})

	for _, mistake := range []struct{ name, flag string }{
		{"does no work", "--controllers=-daemonset"},
		{"ends whenever it leads", "--cluster-signing-key-file=/none"},
	} {
		n.Subtest(t, "a healthy leader that "+mistake.name+" is replaced by the last revision that worked", func(t *testing.T) {
			good := n.Status(t).Checkpoint("kube-controller-manager").Revision
			// The annotation lets the flag past the check that would refuse it before it leads.
			n.Sh(t, intended(controllerManager, mistake.flag, "controllers").script)
			n.WaitForStatus(t, "the useless revision to be rejected", func(s framework.NodeStatus) bool {
				c := s.Checkpoint("kube-controller-manager")
				return c.Revision == good && strings.Contains(c.Problem, "processed no test object")
			})
			n.RunJob(t)
			n.Sh(t, "kubectl -n kube-system rollout undo ds/kube-controller-manager")
			n.WaitHealthy(t)
		})
	}

	n.Subtest(t, "when the last revision no longer starts, the one before it does", func(t *testing.T) {
		const policy = "/etc/kubernetes/pki/audit.yaml"
		old := n.Status(t).Checkpoint("kube-apiserver").Revision
		n.Write(t, policy, "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n", 0o600)
		n.Sh(t, framework.AddFlag("kube-apiserver", "--audit-policy-file="+policy))
		n.WaitForStatus(t, "the new revision", func(s framework.NodeStatus) bool { return s.Checkpoint("kube-apiserver").Previous == old })
		n.WaitHealthy(t)
		n.Sh(t, "rm "+policy+"; sync")
		n.PowerCycleOffline(t)
		n.WaitFor(t, "the API", "kubectl get --raw /readyz")
		n.Sh(t, "kubectl -n kube-system rollout undo ds/kube-apiserver")
		n.WaitHealthy(t)
	})

	n.Subtest(t, "a hung API server is replaced", func(t *testing.T) {
		n.Sh(t, framework.SignalContainer("STOP", "kube-apiserver"))
		n.WaitHealthy(t)
	})

	// With the API server hung, the kubelet's main loop waits 10 s on each try to delete the mirror pod, and starts almost nothing.
	n.Subtest(t, "a hung API server is replaced while the kubelet waits on it", func(t *testing.T) {
		const manifest = "/etc/kubernetes/manifests/passing.yaml"
		n.Write(t, manifest, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"passing"},"spec":{"hostNetwork":true,`+
			`"terminationGracePeriodSeconds":1,"containers":[{"name":"passing","image":"`+lab.BusyboxImage+`","command":["sleep","3600"]}]}}`, 0o600)
		n.WaitFor(t, "its mirror pod", "kubectl wait --for=condition=Ready --timeout=1s pod/passing-$(hostname)")
		// Without this file a new pod of this revision never starts, so the outcome does not depend on timing.
		n.Sh(t, "rm -f /root/gate/open; "+framework.SignalContainer("STOP", "kube-apiserver")+"; rm "+manifest)
		n.WaitHealthy(t)
	})
}

// replaceInDaemonSet returns a script that replaces a text in a DaemonSet's JSON.
func replaceInDaemonSet(name, old, replacement string) string {
	return fmt.Sprintf("kubectl -n kube-system get ds %s -o json | sed '/resourceVersion/d; s#%s#%s#' | kubectl replace -f -",
		name, old, replacement)
}
