//go:build e2e

package e2e

import (
	"path"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const (
	kubeletCertificate = "sha256sum </var/lib/kubelet/pki/kubelet-client-current.pem"
	caFingerprint      = "sha256sum </etc/kubernetes/pki/ca.crt"
)

// rotateCA rotates the CA, and checks that clients of the old CA are refused and that the nodes work with the new one.
func rotateCA(t *testing.T, f framework.Fleet) {
	before := f.Sh(t, caFingerprint)
	f.Sh(t, "cp /etc/kubernetes/admin.conf /root/old.conf")
	token := f.Sh(t, "{ kubectl create serviceaccount writer; kubectl create clusterrolebinding writer --clusterrole cluster-admin "+
		"--serviceaccount default:writer; } >&2; kubectl create token writer")
	stop := f.StartClient(t, framework.ClientOptions{Name: "a writing client with the old CA", Retries: true, Writes: true, Token: token})
	t.Log(f.Sh(t, framework.OperationCommand("certs rotate-ca")+" 2>&1"))
	stop()
	expectRotated(t, f, before)
}

// expectRotated checks that every node has only the new CA, and that the old CA's kubeconfig is refused.
func expectRotated(t *testing.T, f framework.Fleet, before string) {
	t.Helper()
	after := f.Sh(t, caFingerprint)
	if after == before {
		t.Error("the CA is the same")
	}
	f.ExpectFailure(t, "kubectl --kubeconfig /root/old.conf get nodes", "log")
	for _, n := range f.All() {
		n.ExpectOutput(t, caFingerprint, after)
		n.ExpectOutput(t, "grep -c BEGIN /etc/kubernetes/pki/ca.crt", "1")
		f.WaitFor(t, "the kubelet of "+n.Name, "kubectl get --raw /api/v1/nodes/"+n.Name+"/proxy/healthz")
	}
	f.WaitHealthy(t)
	f.Sh(t, "bootlet certs check")
}

func TestUpgradeOfOneNode(t *testing.T) {
	n := framework.NewQuickClusterAt(t, "1.32.3")
	n.Apply(t, framework.Fixture(t, "web.yaml"))
	n.Sh(t, `kubectl -n kube-system patch ds kube-apiserver --type json `+
		`-p '[{"op":"add","path":"/spec/template/spec/containers/0/command/-","value":"--event-ttl=2h"}]'`)
	n.WaitHealthy(t)

	n.Subtest(t, "a path that is not supported is refused, and a dry run changes nothing", func(t *testing.T) {
		n.ForbidChange(t, "kubectl -n kube-system get ds -o jsonpath='{.items[*].metadata.generation}'")
		n.ExpectFailure(t, framework.OperationCommand("upgrade 1.99.0"), "not supported")
		n.ExpectFailure(t, framework.Reconfigure("network: {dnsDomain: other.local}"), "network.dnsDomain")
		n.ExpectFailure(t, framework.OperationCommand("node reboot --all"), "--allow-downtime")
		n.Sh(t, framework.OperationCommand("upgrade 1.34.3 --dry-run")+" >/root/plan; "+
			"grep 'kube-apiserver to 1.33.4' /root/plan; grep 'kubelets to 1.34.3' /root/plan")
		n.ExpectOutput(t, "kubectl get operations -o name", "")
	})

	n.Subtest(t, "two minors, with a power cut in the middle of each", func(t *testing.T) {
		n.Sh(t, "bootlet upgrade 1.34.3 --no-wait")
		for _, step := range []string{"Roll kube-apiserver to 1.33.4", "Roll the kubelets to 1.34.3"} {
			n.WaitFor(t, step, "kubectl get operations | grep Running | grep '"+step+"'")
			n.WaitFor(t, "its new pod", "kubectl -n kube-system get pods -l 'k8s-app in (kube-apiserver,kubelet)' "+
				"--field-selector status.phase=Running -o name | wc -l | grep -x 3")
			n.CutPower(t)
			n.Boot(t)
		}
		n.WaitFor(t, "the API", "kubectl get operations")
		t.Log(n.Sh(t, framework.OperationCommand("upgrade 1.34.3")+" 2>&1"))
		framework.FleetOf(n).ExpectUpgradedTo(t, "1.34.3")
		n.Sh(t, "kubectl -n kube-system get ds kube-apiserver -o yaml | grep -e --event-ttl=2h")
		n.Sh(t, "bootlet backup verify /var/backups/bootlet/operation-* | grep 1.32.3")
		n.WaitForOutput(t, "the Service to answer", "kubectl exec client -- timeout 3 wget -qO- http://web", "hello")
		n.ExpectFailure(t, framework.OperationCommand("upgrade 1.33.4"), "1.34.3", "1.33.4")
	})
}

func TestOperationControls(t *testing.T) {
	f := framework.FleetOf(framework.NewQuickCluster(t))
	f.Workers = []*framework.Node{f.AddNode(t)}
	worker := f.Workers[0]

	f.Step(t, "only valid Operations are accepted", func(t *testing.T) {
		const operation = "apiVersion: bootlet.io/v1alpha1\nkind: Operation\nmetadata: {name: x}\nspec: "
		f.ExpectFailure(t, "echo '"+operation+"{}' | kubectl create -f -", "exactly one")
		f.ExpectFailure(t, "echo '"+operation+"{reboot: {command: ls}}' | kubectl create -f -", "unknown field")
	})

	f.Step(t, "kubectl makes, queues and pauses them, and they go step by step", func(t *testing.T) {
		before := f.Sh(t, kubeletCertificate)
		f.Apply(t, "apiVersion: bootlet.io/v1alpha1\nkind: Operation\nmetadata: {name: a}\nspec: {renewCertificates: {}, paused: true}")
		f.WaitForOutput(t, "the pause", framework.GetOperationPhase, "Paused")
		f.Sh(t, "kubectl -n bootlet-operations create secret generic b --from-literal cluster.yaml='name: other'")
		f.Apply(t, "apiVersion: bootlet.io/v1alpha1\nkind: Operation\nmetadata: {name: b}\nspec: {upgrade: {configSecret: b}}")
		f.WaitFor(t, "the second to wait", "kubectl get operation b | grep 'Queued.*waits for Operation a'")
		f.ExpectFailure(t, `kubectl patch operation b --type merge -p '{"spec":{"upgrade":{"version":"1.34.0"}}}'`, "may change")
		f.ExpectFailure(t, framework.OperationCommand("certs rotate-ca"), "one runs at a time")
		f.ExpectOutput(t, kubeletCertificate, before)

		before = worker.Sh(t, kubeletCertificate)
		renewCertificates(t, framework.FleetOf(f.Node), framework.OperationCommand("operation step")+" | grep 'paused before step 2'")
		worker.ExpectOutput(t, kubeletCertificate, before)
		f.Sh(t, framework.OperationCommand("operation resume"))
		if worker.Sh(t, kubeletCertificate) == before {
			t.Error("the worker has the certificate that it had")
		}
		f.Sh(t, "kubectl wait --for condition=Complete operation/a; kubectl wait --for condition=Failed operation/b; "+
			"kubectl get operation b | grep Refused")
		f.WaitFor(t, "the Events", "kubectl get events --field-selector involvedObject.name=a | grep Succeeded")
		f.WaitHealthy(t)
	})

	f.Step(t, "a step that fails leaves the last good one serving, and can be retried, skipped or aborted", func(t *testing.T) {
		f.ExpectFailure(t, framework.Reconfigure("etcd: {extraArgs: [--tls-min-version=none]}"), "TLS version", "last good manifest")
		f.Sh(t, framework.OperationCommand("operation abort"))

		const needsFile = "extraSANs: [api.lab.test]\netcd: {extraArgs: [--snapshot-count=9000]}\n" +
			"scheduler: {extraArgs: [--config=/etc/s/s.yaml], extraVolumes: [{name: s, hostPath: /etc/s, readOnly: true}]}"
		f.Sh(t, "mkdir /etc/s; echo 'kind: Unknown' >/etc/s/s.yaml")
		f.ExpectFailure(t, framework.Reconfigure(needsFile), "extraSANs: + api.lab.test", "kube-scheduler", "Unknown", "bootlet operation retry")
		f.RunJob(t)
		f.Write(t, "/etc/s/s.yaml", "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"+
			"clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}\n", 0o644)
		f.Sh(t, framework.OperationCommand("operation retry"))
		f.Sh(t, "kubectl --tls-server-name api.lab.test get --raw /readyz; pgrep -a etcd | grep -e --snapshot-count=9000")
		f.WaitHealthy(t)

		f.Apply(t, strings.ReplaceAll(framework.Fixture(t, "spread.yaml"),
			"    spec:\n", "    spec:\n      nodeSelector: {kubernetes.io/hostname: "+worker.Name+"}\n"))
		f.Sh(t, "kubectl rollout status deploy/spread --timeout 4m")
		f.ExpectFailure(t, framework.OperationCommand("node reboot --drain-timeout 5s "+worker.Name), "unbroken")
		f.ExpectOutput(t, "kubectl get nodes --field-selector spec.unschedulable=true -o name", "")
		f.Sh(t, framework.OperationCommand("operation skip")+" | grep 'skipped steps: 1'; kubectl delete deploy spread")
	})

	f.Step(t, "nodes reboot, the only control-plane node too", func(t *testing.T) {
		for _, n := range f.All() {
			n.Sh(t, "touch /run/same-boot")
		}
		f.Sh(t, "bootlet node reboot --all --allow-downtime --no-wait")
		f.WaitForOutput(t, "the reboots", framework.GetOperationPhase, "Succeeded")
		for _, n := range f.All() {
			n.Sh(t, "test ! -e /run/same-boot")
		}
		f.ExpectOutput(t, "kubectl get nodes --field-selector spec.unschedulable=true -o name", "")
		f.WaitHealthy(t)
	})

	f.Step(t, "a broken bootlet reaches one node and restarts nothing, and a good one reaches all", func(t *testing.T) {
		worker.ForbidRestarts(t)
		installed := f.Sh(t, "readlink /opt/bootlet/bin/bootlet")
		f.ExpectFailure(t, framework.OperationCommand("upgrade --bootlet "+f.BuildThatExits(t)), worker.Name)
		f.Sh(t, framework.OperationCommand("operation abort"))
		f.WaitHealthy(t)
		for _, n := range f.All() {
			n.ExpectOutput(t, "readlink /opt/bootlet/bin/bootlet", installed)
		}
		good := f.GoodBuild(t, "good")
		f.Sh(t, framework.OperationCommand("upgrade --bootlet "+good))
		for _, n := range f.All() {
			n.ExpectOutput(t, "sha256sum </opt/bootlet/bin/bootlet", f.Sh(t, "sha256sum <"+good))
		}
		f.WaitHealthy(t)
	})
}

func TestCARotation(t *testing.T) {
	b := framework.NewBackupCluster(t, framework.NewQuickCluster(t))
	away := b.AddNode(t)
	f := framework.FleetOf(b.Node, b.Worker, away)
	b.SaveBackup(t)

	f.Step(t, "it waits for a node that is down, and restarts no workload", func(t *testing.T) {
		b.Worker.ForbidRestarts(t, "kube-proxy", "coredns")
		before := f.Sh(t, "cp /etc/kubernetes/admin.conf /root/old.conf; "+caFingerprint)
		away.CutPower(t)
		f.ExpectFailure(t, framework.OperationCommand("certs rotate-ca"), "still depend", away.Name)
		f.Sh(t, "kubectl --kubeconfig /root/old.conf get nodes")
		away.Boot(t)
		f.WaitFor(t, "the node", "kubectl get node "+away.Name+" | grep -w Ready")
		t.Log(f.Sh(t, framework.OperationCommand("operation retry")+" 2>&1"))
		expectRotated(t, f, before)
		b.WaitForOutput(t, "the Service to answer", "kubectl exec client -- timeout 3 wget -qO- http://web", "hello")
	})
	f.Sh(t, "bootlet node remove --yes "+away.Name)
	away.Sh(t, "bootlet reset --yes; "+f.JoinCommand(t, "--control-plane"))
	f.WaitHealthy(t)
}

func TestOperationsOnThreeControlPlaneNodes(t *testing.T) {
	c := &framework.HACluster{Servers: []*framework.Node{framework.NewQuickClusterAt(t, "1.33.4")}}
	c.AddServer(t)
	c.AddServer(t)
	c.WaitHealthy(t)
	f := framework.FleetOf(c.Servers[0], c.Servers[1:]...)

	f.Step(t, "an upgrade by one minor fails no write", func(t *testing.T) {
		stop := f.StartClient(t, framework.ClientOptions{Name: "a writing client", Retries: true, Writes: true})
		t.Log(f.Sh(t, framework.OperationCommand("upgrade 1.34.3")+" 2>&1"))
		if seen := stop(); !seen.SawNoOutage() {
			t.Errorf("the API did not keep serving: %s", seen)
		}
		f.ExpectUpgradedTo(t, "1.34.3")
	})

	f.Step(t, "etcd moves one member at a time", func(t *testing.T) {
		t.Log(f.Sh(t, framework.Reconfigure("etcd: {extraArgs: [--snapshot-count=9000]}")+" 2>&1"))
		for _, n := range f.All() {
			n.Sh(t, "pgrep -a etcd | grep -e --snapshot-count=9000")
		}
		c.WaitHealthy(t)
	})

	f.Step(t, "a reboot never breaks the quorum", func(t *testing.T) {
		second, third := c.Servers[1], c.Servers[2]
		third.CutPower(t)
		second.Sh(t, "touch /run/same-boot")
		f.ExpectFailure(t, framework.OperationCommand("node reboot "+second.Name), "quorum")
		second.Sh(t, "test -e /run/same-boot")
		third.Boot(t)
		c.WaitHealthy(t)
		f.Sh(t, framework.OperationCommand("operation retry"))
		second.Sh(t, "test ! -e /run/same-boot")
		c.WaitHealthy(t)
	})

	f.Step(t, "the CA is rotated", func(t *testing.T) { rotateCA(t, f) })
}

// TestCoreUpgradeAndRecovery upgrades a cluster that has Secrets, destroys its control plane, and recovers it offline.
func TestCoreUpgradeAndRecovery(t *testing.T) {
	b := framework.NewBackupCluster(t, framework.NewQuickClusterAt(t, "1.33.4"))
	f := framework.FleetOf(b.Node, b.Worker)
	bundle := b.MakeBundle(t, "1.34.3")
	host := framework.NewNode(t, framework.WithoutImages)
	b.CopyTo(t, host, bundle)
	b.StopServices(t, lab.Registry, lab.FileServer)

	b.Step(t, "an upgrade by one minor", func(t *testing.T) {
		// The workload's pods have no owner that would replace them after a drain.
		b.Sh(t, `kubectl -n kube-system patch configmap bootlet-rollout -p '{"data":{"drain":"never"}}'`)
		t.Log(b.Sh(t, framework.OperationCommand("upgrade 1.34.3 --bundle "+bundle)+" 2>&1"))
		f.ExpectUpgradedTo(t, "1.34.3")
	})
	b.Step(t, "the CA is rotated, and no workload restarts", func(t *testing.T) {
		b.Worker.ForbidRestarts(t, "kube-proxy", "coredns")
		before := f.Sh(t, "cp /etc/kubernetes/admin.conf /root/old.conf; "+caFingerprint)
		t.Log(f.Sh(t, framework.OperationCommand("certs rotate-ca")+" 2>&1"))
		expectRotated(t, f, before)
	})

	b.SaveBackup(t)
	b.Step(t, "a blank machine takes over", func(t *testing.T) {
		b.RecoverOnBlankHost(t, host, " --bundle "+bundle)
		framework.FleetOf(host, f.Workers...).ExpectUpgradedTo(t, "1.34.3")
	})
}

func TestRenewalOnEveryNode(t *testing.T) {
	cp := framework.NewQuickCluster(t)
	f := framework.FleetOf(cp, cp.AddNode(t))
	f.WaitHealthy(t)
	renewCertificates(t, f, framework.OperationCommand("certs renew"))
}

// renewCertificates runs a script, and checks that each node then has a new kubelet certificate and is healthy.
func renewCertificates(t *testing.T, f framework.Fleet, script string) {
	t.Helper()
	var before []string
	for _, n := range f.All() {
		before = append(before, n.Sh(t, kubeletCertificate))
	}
	f.Sh(t, script)
	for i, n := range f.All() {
		if n.Sh(t, kubeletCertificate) == before[i] {
			t.Errorf("%s has the certificate that it had", n.Name)
		}
	}
	f.WaitHealthy(t)
	f.Sh(t, "bootlet certs check")
}

func TestOperationsOnAnAdoptedNode(t *testing.T) {
	n := framework.NewKubeadmHost(t, lab.DefaultVersion())
	n.Sh(t, "kubeadm init --config kubeadm.yaml --skip-phases addon/coredns")
	n.ForbidTwoKubelets(t)
	n.Sh(t, "bootlet adopt")
	for _, command := range []string{"upgrade 1.34.3", "certs renew", "certs rotate-ca"} {
		n.ExpectFailure(t, framework.OperationCommand(command), "kubeadm upgrade")
	}
	n.ExpectFailure(t, "bootlet recover --yes", "kubeadm")

	good := n.GoodBuild(t, "good")
	n.Sh(t, "systemd-run busybox httpd -f -p 127.0.0.1:8099 -h "+path.Dir(good))
	n.WaitFor(t, "the file server", "curl -fsI http://127.0.0.1:8099/"+path.Base(good))
	n.Sh(t, framework.OperationCommand("upgrade --bootlet "+good+" --bootlet-url http://127.0.0.1:8099/"+path.Base(good)))
	n.Sh(t, "cmp /opt/bootlet/bin/bootlet "+good)

	n.Sh(t, "touch /run/same-boot; bootlet node reboot --all --allow-downtime --no-wait")
	n.WaitForOutput(t, "the reboot", framework.GetOperationPhase, "Succeeded")
	n.Sh(t, "test ! -e /run/same-boot")
	n.WaitHealthy(t)
}
