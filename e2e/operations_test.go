//go:build e2e

package e2e

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

const (
	operationPhase     = "kubectl get operations --sort-by .metadata.creationTimestamp -o jsonpath='{.items[-1:].status.phase}'"
	kubeletCertificate = "sha256sum </var/lib/kubelet/pki/kubelet-client-current.pem"
	caFingerprint      = "sha256sum </etc/kubernetes/pki/ca.crt"
)

// operate is a bootlet command that follows an Operation.
func operate(command string) string {
	return "bootlet " + command + " --timeout " + (3 * patience()).String()
}

func newClusterAt(t *testing.T, version string) *node {
	t.Helper()
	n := newMember(t)
	n.write(t, "/root/cluster.yaml", fixture(t, "quick-trials.yaml"), 0o644)
	n.sh(t, "bootlet up --config /root/cluster.yaml --kubernetes-version "+version)
	return n
}

// reconfigure is a script that asks for the cluster's first settings, with these lines added.
func reconfigure(lines string) string {
	return fmt.Sprintf("{ cat /root/cluster.yaml; echo '%s'; } >/root/next.yaml; %s", lines, operate("upgrade --config /root/next.yaml"))
}

// expectUpgradedTo checks every component that has a version, by what runs.
func (f fleet) expectUpgradedTo(t *testing.T, version string) {
	t.Helper()
	f.awaitHealthy(t)
	f.awaitOutput(t, "the pods' images", system+`get pods -o jsonpath='{range .items[*]}{.spec.containers[0].image}{"\n"}{end}' | grep /kube- | cut -d: -f2 | sort -u`, "v"+version)
	f.expectVersions(t, slices.Repeat([]string{version}, len(f.all()))...)
	f.sh(t, "kubectl get --raw /version | grep '\"v"+version+"\"'")
}

// rotateCA checks that the old one's clients are refused, and that pods and joins work under the new one.
func (f fleet) rotateCA(t *testing.T) {
	before := f.sh(t, caFingerprint)
	f.sh(t, "cp /etc/kubernetes/admin.conf /root/old.conf")
	t.Log(f.sh(t, operate("certs rotate-ca")+" 2>&1"))
	f.expectRotated(t, before)
}

func (f fleet) expectRotated(t *testing.T, before string) {
	t.Helper()
	after := f.sh(t, caFingerprint)
	if after == before {
		t.Error("the CA is the same")
	}
	f.expectFailure(t, "kubectl --kubeconfig /root/old.conf get nodes", "log")
	for _, n := range f.all() {
		n.expectOutput(t, caFingerprint, after)
		n.expectOutput(t, "grep -c BEGIN /etc/kubernetes/pki/ca.crt", "1")
		f.await(t, "the kubelet of "+n.Name, "kubectl get --raw /api/v1/nodes/"+n.Name+"/proxy/healthz")
	}
	f.awaitHealthy(t)
	f.sh(t, "bootlet certs check")
}

func TestUpgradeOfOneNode(t *testing.T) {
	n := newClusterAt(t, "1.32.3")
	n.apply(t, fixture(t, "web.yaml"))
	n.sh(t, system+`patch ds kube-apiserver --type json -p '[{"op":"add","path":"/spec/template/spec/containers/0/command/-","value":"--event-ttl=2h"}]'`)
	n.awaitHealthy(t)

	n.subtest(t, "a path that is not supported is refused, and a dry run changes nothing", func(t *testing.T) {
		n.keepOutput(t, system+"get ds -o jsonpath='{.items[*].metadata.generation}'")
		n.expectFailure(t, operate("upgrade 1.99.0"), "not supported")
		n.expectFailure(t, reconfigure("network: {dnsDomain: other.local}"), "network.dnsDomain")
		n.expectFailure(t, operate("node reboot --all"), "--allow-downtime")
		n.sh(t, operate("upgrade 1.34.3 --dry-run")+" >/root/plan; grep 'kube-apiserver to 1.33.4' /root/plan; grep 'kubelets to 1.34.3' /root/plan")
		n.expectOutput(t, "kubectl get operations -o name", "")
	})

	n.subtest(t, "two minors, with a power cut in the middle of each", func(t *testing.T) {
		n.sh(t, "bootlet upgrade 1.34.3 --no-wait")
		for _, step := range []string{"Roll kube-apiserver to 1.33.4", "Roll the kubelets to 1.34.3"} {
			n.await(t, step, "kubectl get operations | grep Running | grep '"+step+"'")
			n.await(t, "its new pod", system+"get pods -l 'k8s-app in (kube-apiserver,kubelet)' --field-selector status.phase=Running -o name | wc -l | grep -x 3")
			n.cut(t)
			n.boot(t)
		}
		n.await(t, "the API", "kubectl get operations")
		t.Log(n.sh(t, operate("upgrade 1.34.3")+" 2>&1"))
		fleet{node: n}.expectUpgradedTo(t, "1.34.3")
		n.sh(t, system+"get ds kube-apiserver -o yaml | grep -e --event-ttl=2h")
		n.sh(t, "bootlet backup verify /var/backups/bootlet/operation-* | grep 1.32.3")
		n.awaitOutput(t, "the Service to answer", "kubectl exec client -- timeout 3 wget -qO- http://web", "hello")
		n.expectFailure(t, operate("upgrade 1.33.4"), "1.34.3", "1.33.4")
	})
}

func TestSteeringOperations(t *testing.T) {
	f := fleet{node: newQuickCluster(t)}
	f.workers = []*node{f.add(t)}
	worker := f.workers[0]

	f.step(t, "only valid Operations are taken", func(t *testing.T) {
		const operation = "apiVersion: bootlet.io/v1alpha1\nkind: Operation\nmetadata: {name: x}\nspec: "
		f.expectFailure(t, "echo '"+operation+"{}' | kubectl create -f -", "exactly one")
		f.expectFailure(t, "echo '"+operation+"{reboot: {command: ls}}' | kubectl create -f -", "unknown field")
	})

	f.step(t, "kubectl makes, queues and pauses them, and they go step by step", func(t *testing.T) {
		before := f.sh(t, kubeletCertificate)
		f.apply(t, "apiVersion: bootlet.io/v1alpha1\nkind: Operation\nmetadata: {name: a}\nspec: {renewCertificates: {}, paused: true}")
		f.awaitOutput(t, "the pause", operationPhase, "Paused")
		f.sh(t, "kubectl -n bootlet-operations create secret generic b --from-literal cluster.yaml='name: other'")
		f.apply(t, "apiVersion: bootlet.io/v1alpha1\nkind: Operation\nmetadata: {name: b}\nspec: {upgrade: {configSecret: b}}")
		f.await(t, "the second to wait", "kubectl get operation b | grep 'Queued.*waits for Operation a'")
		f.expectFailure(t, `kubectl patch operation b --type merge -p '{"spec":{"upgrade":{"version":"1.34.0"}}}'`, "may change")
		f.expectFailure(t, operate("certs rotate-ca"), "one runs at a time")
		f.expectOutput(t, kubeletCertificate, before)

		before = worker.sh(t, kubeletCertificate)
		fleet{node: f.node}.renewCertificates(t, operate("operation step")+" | grep 'paused before step 2'")
		worker.expectOutput(t, kubeletCertificate, before)
		if f.sh(t, operate("operation resume")); worker.sh(t, kubeletCertificate) == before {
			t.Error("the worker has the certificate that it had")
		}
		f.sh(t, "kubectl wait --for condition=Complete operation/a; kubectl wait --for condition=Failed operation/b; kubectl get operation b | grep Refused")
		f.await(t, "the Events", "kubectl get events --field-selector involvedObject.name=a | grep Succeeded")
		f.awaitHealthy(t)
	})

	f.step(t, "a step that fails leaves the last good one serving, and takes a retry, a skip or an abort", func(t *testing.T) {
		f.expectFailure(t, reconfigure("etcd: {extraArgs: [--tls-min-version=none]}"), "TLS version", "last good manifest")
		f.sh(t, operate("operation abort"))

		const needsFile = "extraSANs: [api.lab.test]\netcd: {extraArgs: [--snapshot-count=9000]}\nscheduler: {extraArgs: [--config=/etc/s/s.yaml], extraVolumes: [{name: s, hostPath: /etc/s, readOnly: true}]}"
		f.sh(t, "mkdir /etc/s; echo 'kind: Unknown' >/etc/s/s.yaml")
		f.expectFailure(t, reconfigure(needsFile), "extraSANs: + api.lab.test", "kube-scheduler", "Unknown", "bootlet operation retry")
		f.awaitWork(t)
		f.write(t, "/etc/s/s.yaml", "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nclientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}\n", 0o644)
		f.sh(t, operate("operation retry"))
		f.sh(t, "kubectl --tls-server-name api.lab.test get --raw /readyz; pgrep -a etcd | grep -e --snapshot-count=9000")
		f.awaitHealthy(t)

		f.apply(t, strings.ReplaceAll(fixture(t, "spread.yaml"), "    spec:\n", "    spec:\n      nodeSelector: {kubernetes.io/hostname: "+worker.Name+"}\n"))
		f.sh(t, "kubectl rollout status deploy/spread --timeout 4m")
		f.expectFailure(t, operate("node reboot --drain-timeout 5s "+worker.Name), "unbroken")
		f.expectOutput(t, "kubectl get nodes --field-selector spec.unschedulable=true -o name", "")
		f.sh(t, operate("operation skip")+" | grep 'skipped steps: 1'; kubectl delete deploy spread")
	})

	f.step(t, "nodes reboot, the only control-plane node too", func(t *testing.T) {
		for _, n := range f.all() {
			n.sh(t, "touch /run/same-boot")
		}
		f.sh(t, "bootlet node reboot --all --allow-downtime --no-wait")
		f.awaitOutput(t, "the reboots", operationPhase, "Succeeded")
		for _, n := range f.all() {
			n.sh(t, "test ! -e /run/same-boot")
		}
		f.expectOutput(t, "kubectl get nodes --field-selector spec.unschedulable=true -o name", "")
		f.awaitHealthy(t)
	})

	f.step(t, "a broken bootlet reaches one node and costs nothing, and a good one reaches all", func(t *testing.T) {
		worker.keepContainers(t)
		installed := f.sh(t, "readlink /opt/bootlet/bin/bootlet")
		f.expectFailure(t, operate("upgrade --bootlet "+f.buildThatExits(t)), worker.Name)
		f.sh(t, operate("operation abort"))
		f.awaitHealthy(t)
		for _, n := range f.all() {
			n.expectOutput(t, "readlink /opt/bootlet/bin/bootlet", installed)
		}
		good := f.goodBuild(t, "good")
		f.sh(t, operate("upgrade --bootlet "+good))
		for _, n := range f.all() {
			n.expectOutput(t, "sha256sum </opt/bootlet/bin/bootlet", f.sh(t, "sha256sum <"+good))
		}
		f.awaitHealthy(t)
	})
}

func TestRotationOfTheCA(t *testing.T) {
	e := newEstate(t, newQuickCluster(t))
	away := e.add(t)
	f := fleet{e.node, []*node{e.worker, away}}
	e.save(t)

	f.step(t, "it waits for a node that is away, and restarts no workload", func(t *testing.T) {
		e.worker.keepContainers(t, "kube-proxy", "coredns")
		before := f.sh(t, "cp /etc/kubernetes/admin.conf /root/old.conf; "+caFingerprint)
		away.cut(t)
		f.expectFailure(t, operate("certs rotate-ca"), "still depend", away.Name)
		f.sh(t, "kubectl --kubeconfig /root/old.conf get nodes")
		away.boot(t)
		f.await(t, "the node", "kubectl get node "+away.Name+" | grep -w Ready")
		t.Log(f.sh(t, operate("operation retry")+" 2>&1"))
		f.expectRotated(t, before)
		e.awaitOutput(t, "the Service to answer", "kubectl exec client -- timeout 3 wget -qO- http://web", "hello")
	})
	f.sh(t, "bootlet node remove --yes "+away.Name)
	away.sh(t, "bootlet reset --yes; "+f.joinCommand(t, "--control-plane"))
	f.awaitHealthy(t)
}

func TestOperationsOnThreeControlPlaneNodes(t *testing.T) {
	c := &controlPlanes{servers: []*node{newClusterAt(t, "1.33.4")}}
	c.grow(t)
	c.grow(t)
	c.awaitWhole(t)
	f := fleet{c.servers[0], c.servers[1:]}

	f.step(t, "an upgrade by one minor fails no write", func(t *testing.T) {
		stop := f.steadyClient(t, clientKind{name: "a writing client", retries: true, writes: true})
		t.Log(f.sh(t, operate("upgrade 1.34.3")+" 2>&1"))
		if seen := stop(); !seen.sawNoOutage() {
			t.Errorf("the API did not keep serving: %s", seen)
		}
		f.expectUpgradedTo(t, "1.34.3")
	})

	f.step(t, "etcd moves one member at a time", func(t *testing.T) {
		t.Log(f.sh(t, reconfigure("etcd: {extraArgs: [--snapshot-count=9000]}")+" 2>&1"))
		for _, n := range f.all() {
			n.sh(t, "pgrep -a etcd | grep -e --snapshot-count=9000")
		}
		c.awaitWhole(t)
	})

	f.step(t, "a reboot never costs the quorum", func(t *testing.T) {
		second, third := c.servers[1], c.servers[2]
		third.cut(t)
		second.sh(t, "touch /run/same-boot")
		f.expectFailure(t, operate("node reboot "+second.Name), "quorum")
		second.sh(t, "test -e /run/same-boot")
		third.boot(t)
		c.awaitWhole(t)
		f.sh(t, operate("operation retry"))
		second.sh(t, "test ! -e /run/same-boot")
		c.awaitWhole(t)
	})

	f.step(t, "the CA is rotated", f.rotateCA)
}

// TestCoreUpgradeAndRecovery upgrades a cluster that has Secrets, destroys its control plane, and gets it back with no network.
func TestCoreUpgradeAndRecovery(t *testing.T) {
	e := newEstate(t, newClusterAt(t, "1.33.4"))
	f := fleet{e.node, []*node{e.worker}}
	bundle := e.makeBundle(t, "1.34.3")
	host := newNode(t, blank)
	e.copyTo(t, host, bundle)
	e.stopServices(t, lab.Registry, lab.FileServer)

	e.step(t, "an upgrade by one minor", func(t *testing.T) {
		// The workload's pods have no owner that would replace them after a drain.
		e.sh(t, system+`patch configmap bootlet-rollout -p '{"data":{"drain":"never"}}'`)
		t.Log(e.sh(t, operate("upgrade 1.34.3 --bundle "+bundle)+" 2>&1"))
		f.expectUpgradedTo(t, "1.34.3")
	})
	e.step(t, "certificates are renewed", func(t *testing.T) { f.renewCertificates(t, operate("certs renew")) })

	e.save(t)
	e.step(t, "a blank machine takes over", func(t *testing.T) {
		e.moveToBlankHost(t, host, " --bundle "+bundle)
		fleet{host, f.workers}.expectUpgradedTo(t, "1.34.3")
	})
}

// renewCertificates checks that a script leaves each node with a new one, and well.
func (f fleet) renewCertificates(t *testing.T, script string) {
	t.Helper()
	var before []string
	for _, n := range f.all() {
		before = append(before, n.sh(t, kubeletCertificate))
	}
	f.sh(t, script)
	for i, n := range f.all() {
		if n.sh(t, kubeletCertificate) == before[i] {
			t.Errorf("%s has the certificate that it had", n.Name)
		}
	}
	f.awaitHealthy(t)
	f.sh(t, "bootlet certs check")
}

func TestOperationsOnAnAdoptedNode(t *testing.T) {
	n := newKubeadmHost(t, lab.DefaultVersion())
	n.sh(t, "kubeadm init --config kubeadm.yaml --skip-phases addon/coredns")
	n.forbidTwoKubelets(t)
	n.sh(t, "bootlet adopt")
	for _, command := range []string{"upgrade 1.34.3", "certs renew", "certs rotate-ca"} {
		n.expectFailure(t, operate(command), "kubeadm upgrade")
	}
	n.expectFailure(t, "bootlet recover --yes", "kubeadm")

	good := n.goodBuild(t, "good")
	n.sh(t, "systemd-run busybox httpd -f -p 127.0.0.1:8099 -h "+path.Dir(good))
	n.await(t, "the file server", "curl -fsI http://127.0.0.1:8099/"+path.Base(good))
	n.sh(t, operate("upgrade --bootlet "+good+" --bootlet-url http://127.0.0.1:8099/"+path.Base(good)))
	n.sh(t, "cmp /opt/bootlet/bin/bootlet "+good)

	n.sh(t, "touch /run/same-boot; bootlet node reboot --all --allow-downtime --no-wait")
	n.awaitOutput(t, "the reboot", operationPhase, "Succeeded")
	n.sh(t, "test ! -e /run/same-boot")
	n.awaitHealthy(t)
}
