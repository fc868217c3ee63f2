//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/hack/lab"
)

// addFlag is a script that appends a flag to a control-plane DaemonSet's command.
func addFlag(name, flag string) string {
	return system + "patch ds " + name + ` --type json -p '[{"op":"add","path":"/spec/template/spec/containers/0/command/-","value":"` + flag + `"}]'`
}

// awaitWork waits until the controller manager has made a pod and the scheduler has placed it.
func (n *node) awaitWork(t *testing.T) {
	t.Helper()
	n.await(t, "a Job to be made", "kubectl delete job work --ignore-not-found; kubectl create job work --image "+lab.BusyboxImage+" -- true")
	n.awaitOutput(t, "the Job to run", "kubectl get job work -o jsonpath='{.status.succeeded}'", "1")
}

// powerCut also keeps every download out of reach until the test ends.
func (n *node) powerCut(t *testing.T) {
	t.Helper()
	n.stopServices(t, lab.Registry, lab.FileServer)
	n.cut(t)
	n.boot(t)
}

func TestCoreControlPlane(t *testing.T) {
	n := newCluster(t)

	n.subtest(t, "it returns from a power cut with no registry, and hands back to its pods", func(t *testing.T) {
		n.survivePowerCut(t)
		n.expectOutput(t, "journalctl -b -u bootlet | grep -c 'a checkpoint stands in'", "3")
	})

	n.subtest(t, "a good edit of the API server rolls with no failed request for an ordinary client", func(t *testing.T) {
		old := n.status(t).checkpoint("kube-apiserver").Revision
		var clients []func() traffic
		for _, kind := range []clientKind{
			{name: "kept connection", retries: true}, {name: "fresh connections", retries: true, fresh: true},
			{name: "kept connection, no retries"}, {name: "fresh connections, no retries", fresh: true},
		} {
			clients = append(clients, n.steadyClient(t, kind))
		}
		n.sh(t, addFlag("kube-apiserver", "--v=1"))
		n.awaitStatus(t, "the new revision", func(s nodeStatus) bool { return s.checkpoint("kube-apiserver").Previous == old })
		n.awaitHealthy(t)
		for _, stop := range clients {
			if seen := stop(); !seen.sawNoOutage() {
				t.Errorf("%s: %s", seen.kind.name, seen)
			}
		}
	})

	n.subtest(t, "bad edits stall, also across a power cut, and undo ends them", func(t *testing.T) {
		n.stall(t, true, map[string]badEdit{
			"kube-apiserver":          {addFlag("kube-apiserver", "--no-such-flag"), "unknown flag"},
			"kube-controller-manager": {addFlag("kube-controller-manager", "--kubeconfig=/etc/kubernetes/none.conf"), "none.conf"},
			"kube-scheduler":          {system + "set image ds/kube-scheduler kube-scheduler=registry.lab.test/none:1", "ImagePull"},
		})
	})
}

func TestControlPlaneDeletions(t *testing.T) {
	n := newCluster(t)

	n.subtest(t, "deleted pods come back, and the API keeps serving", func(t *testing.T) {
		n.keepServing(t)
		n.sh(t, system+"delete pod --wait=false -l 'k8s-app in ("+strings.Join(controlPlane(), ",")+")'")
		n.await(t, "the old pods to go", "! "+system+"get pods | grep Terminating")
		n.awaitHealthy(t)
	})

	n.subtest(t, "deleted DaemonSets can be applied again", func(t *testing.T) {
		n.keepServing(t)
		n.sh(t, system+"delete ds "+strings.Join(controlPlane(), " "))
		n.awaitOutput(t, "the pods to go", system+"get pods -o name -l 'k8s-app in ("+strings.Join(controlPlane(), ",")+")'", "")
		n.awaitWork(t)
		for _, name := range controlPlane() {
			n.sh(t, "kubectl apply -f "+assetDir+"/manifests/"+name+".yaml")
		}
		n.awaitHealthy(t)
	})
}

// badEdit is a script that breaks a DaemonSet, and the words in which its new pod then fails.
type badEdit struct{ script, failure string }

// stall makes the edits, checks that the last good revisions serve on, and undoes them.
func (n *node) stall(t *testing.T, powerCut bool, edits map[string]badEdit) {
	t.Helper()
	before := n.status(t)
	expectLastGood := func(t *testing.T) {
		t.Helper()
		n.awaitWork(t)
		for name := range edits {
			if got, want := n.status(t).checkpoint(name).Revision, before.checkpoint(name).Revision; got != want {
				t.Errorf("%s: the checkpoint is now of revision %s, not %s", name, got, want)
			}
			n.expectFailure(t, system+"rollout status --timeout 1s ds/"+name, "timed out")
		}
	}
	t.Run("while it stalls", func(t *testing.T) {
		n.keepServing(t)
		for _, edit := range edits {
			n.sh(t, edit.script)
		}
		for name, edit := range edits {
			n.await(t, name+"'s new pod to fail", system+"get pods -l k8s-app="+name+" -o jsonpath='{.items[*].status.containerStatuses}' | grep -q '"+edit.failure+"'")
		}
		expectLastGood(t)
	})
	if powerCut {
		n.powerCut(t)
		expectLastGood(t)
	}
	for name := range edits {
		n.sh(t, system+"rollout undo ds/"+name)
	}
	n.awaitHealthy(t)
}

func TestControlPlaneEdits(t *testing.T) {
	n := newCluster(t)
	n.subtest(t, "a wrong etcd prefix, and other users' kubeconfigs", func(t *testing.T) {
		n.stall(t, true, map[string]badEdit{
			"kube-apiserver":          {addFlag("kube-apiserver", "--etcd-prefix=/elsewhere"), "does not show this cluster"},
			"kube-controller-manager": {replaceInDaemonSet("kube-controller-manager", `path": "/etc/kubernetes/controller-manager`, `path": "/etc/kubernetes/scheduler`), "its user may not"},
			"kube-scheduler":          {replaceInDaemonSet("kube-scheduler", `path": "/etc/kubernetes/scheduler`, `path": "/etc/kubernetes/controller-manager`), "its user may not"},
		})
	})
	n.subtest(t, "a wrong etcd address, and unknown flags", func(t *testing.T) {
		n.stall(t, false, map[string]badEdit{
			"kube-apiserver":          {replaceInDaemonSet("kube-apiserver", "127.0.0.1:2379", "127.0.0.1:9"), "failed its rehearsal"},
			"kube-controller-manager": {addFlag("kube-controller-manager", "--no-such-flag"), "unknown flag"},
			"kube-scheduler":          {addFlag("kube-scheduler", "--no-such-flag"), "unknown flag"},
		})
	})
	n.subtest(t, "missing images", func(t *testing.T) {
		n.stall(t, false, map[string]badEdit{
			"kube-apiserver":          {system + "set image ds/kube-apiserver kube-apiserver=registry.lab.test/none:1", "ImagePull"},
			"kube-controller-manager": {system + "set image ds/kube-controller-manager kube-controller-manager=registry.lab.test/none:1", "ImagePull"},
		})
	})

	n.subtest(t, "the API serves while its new pod is held up for minutes", func(t *testing.T) {
		n.keepServing(t)
		old := n.status(t).checkpoint("kube-apiserver").Revision
		n.sh(t, system+`patch ds kube-apiserver -p '{"spec":{"template":{"spec":{"initContainers":[{"name":"wait","image":"`+lab.BusyboxImage+
			`","command":["sh","-c","until [ -e /gate/open ]; do sleep 1; done"],"volumeMounts":[{"name":"gate","mountPath":"/gate"}]}],`+
			`"volumes":[{"name":"gate","hostPath":{"path":"/root/gate","type":"DirectoryOrCreate"}}]}}}}'`)
		throughout(t, "the API should be ready", 2*time.Minute, n.succeeds(t, "kubectl get --raw /readyz"))
		n.sh(t, "touch /root/gate/open; sync")
		n.awaitStatus(t, "the new revision", func(s nodeStatus) bool { return s.checkpoint("kube-apiserver").Previous == old })
		n.awaitHealthy(t)
	})

	for _, mistake := range []struct{ name, flag string }{
		{"does no work", "--controllers=-daemonset"},
		{"ends whenever it leads", "--cluster-signing-key-file=/none"},
	} {
		n.subtest(t, "a healthy leader that "+mistake.name+" gives way to the last one that worked", func(t *testing.T) {
			good := n.status(t).checkpoint("kube-controller-manager").Revision
			n.sh(t, addFlag("kube-controller-manager", mistake.flag))
			n.awaitStatus(t, "the useless revision to be rejected", func(s nodeStatus) bool {
				c := s.checkpoint("kube-controller-manager")
				return c.Revision == good && strings.Contains(c.Problem, "did no work")
			})
			n.awaitWork(t)
			n.sh(t, system+"rollout undo ds/kube-controller-manager")
			n.awaitHealthy(t)
		})
	}

	n.subtest(t, "when the last revision no longer starts, the one before it does", func(t *testing.T) {
		const policy = "/etc/kubernetes/pki/audit.yaml"
		old := n.status(t).checkpoint("kube-apiserver").Revision
		n.write(t, policy, "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n", 0o600)
		n.sh(t, addFlag("kube-apiserver", "--audit-policy-file="+policy))
		n.awaitStatus(t, "the new revision", func(s nodeStatus) bool { return s.checkpoint("kube-apiserver").Previous == old })
		n.awaitHealthy(t)
		n.sh(t, "rm "+policy+"; sync")
		n.powerCut(t)
		n.await(t, "the API", "kubectl get --raw /readyz")
		n.sh(t, system+"rollout undo ds/kube-apiserver")
		n.awaitHealthy(t)
	})

	n.subtest(t, "a hung API server is replaced", func(t *testing.T) {
		n.sh(t, signalContainer("STOP", "kube-apiserver"))
		n.awaitHealthy(t)
	})

	// The kubelet's main loop then waits 10 s on each try to delete the mirror pod, and starts hardly anything.
	n.subtest(t, "a hung API server is replaced while the kubelet waits on it", func(t *testing.T) {
		const manifest = "/etc/kubernetes/manifests/passing.yaml"
		n.write(t, manifest, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"passing"},"spec":{"hostNetwork":true,`+
			`"terminationGracePeriodSeconds":1,"containers":[{"name":"passing","image":"`+lab.BusyboxImage+`","command":["sleep","3600"]}]}}`, 0o600)
		n.await(t, "its mirror pod", "kubectl wait --for=condition=Ready --timeout=1s pod/passing-$(hostname)")
		// With the gate shut, a new pod of this revision never starts, so the outcome does not hang on timing.
		n.sh(t, "rm -f /root/gate/open; "+signalContainer("STOP", "kube-apiserver")+"; rm "+manifest)
		n.awaitHealthy(t)
	})
}

func replaceInDaemonSet(name, old, replacement string) string {
	return fmt.Sprintf("%sget ds %s -o json | sed '/resourceVersion/d; s#%s#%s#' | kubectl replace -f -", system, name, old, replacement)
}
