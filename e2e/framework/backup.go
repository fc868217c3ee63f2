//go:build e2e

package framework

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
)

const (
	// BackupFile is where scenarios keep a backup on a node.
	BackupFile = "/root/cluster.backup"
	// RecoverFromBackup is the command that recovers from the backup of SaveBackup.
	RecoverFromBackup = "bootlet recover --yes --backup " + BackupFile + " --identity /root/age.key"
	// listBackedUpObjects is a script that prints the objects that a recovery must bring back. It leaves out the pods' status,
	// which keeps changing.
	listBackedUpObjects = `kubectl get configmaps,secrets,services,widgets -o yaml; ` +
		`kubectl get pods -o jsonpath='{range .items[*]}{.metadata.uid} {.spec}{"\n"}{end}'`
)

// BackupCluster is a cluster with a worker, a workload and API objects, for scenarios that back it up and recover it. Commands
// run on the embedded control-plane node.
type BackupCluster struct {
	*Node
	// Worker runs the workload.
	Worker *Node
	// objects is what listBackedUpObjects printed in SaveBackup. backup and key are the contents of the files that it wrote.
	objects, backup, key string
}

// NewBackupCluster joins a new worker to cp's cluster, and calls BackupClusterOf.
func NewBackupCluster(t *testing.T, cp *Node) *BackupCluster {
	t.Helper()
	return BackupClusterOf(t, cp, cp.AddNode(t))
}

// BackupClusterOf creates the API objects, and starts a workload on the worker that reads a Secret.
func BackupClusterOf(t *testing.T, cp, worker *Node) *BackupCluster {
	t.Helper()
	b := &BackupCluster{Node: cp, Worker: worker}
	b.Apply(t, Fixture(t, "widgets-crd.yaml"))
	b.Apply(t, strings.ReplaceAll(Fixture(t, "web.yaml"),
		"  terminationGracePeriodSeconds: 0", "  terminationGracePeriodSeconds: 0\n  nodeName: "+b.Worker.Name))
	b.Sh(t, "for i in 1 2 3; do kubectl create configmap kept-$i --from-literal n=$RANDOM; done; "+
		"kubectl wait --for condition=Ready pod/web pod/client --timeout 4m")
	b.Apply(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: kept}}")
	return b
}

// SaveBackup saves and verifies an encrypted backup, and records the objects for ExpectIntact.
func (b *BackupCluster) SaveBackup(t *testing.T) {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	Must(t, err)
	b.objects, b.key = b.Sh(t, listBackedUpObjects), identity.String()+"\n"
	b.Write(t, "/root/age.key", b.key, 0o600)
	b.Sh(t, "bootlet backup save "+BackupFile+" --recipient "+identity.Recipient().String())
	b.Sh(t, "bootlet backup verify "+BackupFile+" --identity /root/age.key | grep "+b.Name)
	content, err := b.ReadFile(BackupFile)
	Must(t, err)
	b.backup = string(content)
}

// ExpectIntact checks that the objects are as they were at SaveBackup, and that the cluster and its workload are healthy.
func (b *BackupCluster) ExpectIntact(t *testing.T) {
	t.Helper()
	b.ExpectOutput(t, listBackedUpObjects, b.objects)
	b.ExpectOutput(t, "kubectl get secret greeting -o go-template='{{base64decode .data.text}}'", "first")
	b.WaitHealthy(t)
	b.WaitForOutput(t, "the Service to answer", "kubectl exec client -- timeout 3 wget -qO- http://web", "hello")
}

// ExpectRecovered is ExpectIntact for the moment at which a command has returned. The workload must reach a Service by its name at
// its first try.
func (b *BackupCluster) ExpectRecovered(t *testing.T) {
	t.Helper()
	b.Worker.Sh(t, "crictl exec $(crictl ps -q --name '^client$') timeout 3 nc kubernetes.default 443 -e true")
	b.ExpectIntact(t)
}

// Step is Fleet.Step, and also fails if the workload on the worker restarts.
func (b *BackupCluster) Step(t *testing.T, name string, do func(t *testing.T)) {
	t.Helper()
	FleetOf(b.Node, b.Worker).Step(t, name, func(t *testing.T) {
		b.Worker.ForbidRestarts(t, "kube-proxy", "coredns", "canary")
		do(t)
	})
}

// RecoverOnBlankHost cuts the power of the only control-plane node, and recovers the backup on host, which has another name and
// address. The caller creates host, because a node that a subtest creates is deleted when that subtest ends.
func (b *BackupCluster) RecoverOnBlankHost(t *testing.T, host *Node, flags string) {
	t.Helper()
	lost := b.Node
	lost.CutPower(t)
	host.Write(t, BackupFile, b.backup, 0o600)
	host.Write(t, "/root/age.key", b.key, 0o600)
	b.Node = host
	host.Subtest(t, "recover", func(t *testing.T) {
		out := host.Sh(t, RecoverFromBackup+flags)
		t.Log(out)
		s := host.Status(t)
		if slices.ContainsFunc(ControlPlaneComponents(), func(name string) bool { return s.Checkpoint(name).Revision == "" }) {
			t.Errorf("the recovery returned before its pods were proven here: %+v", s)
		}
		b.ExpectOutput(t, "kubectl get nodes -o jsonpath='{.items[*].metadata.name}'", NodeNames(host, b.Worker))
		b.Worker.ExpectFailure(t, "bootlet recover --yes", "--server")
		b.Worker.Sh(t, regexp.MustCompile(`bootlet recover --server \S+`).FindString(out)+" --yes")
		b.ExpectRecovered(t)
	})
}
