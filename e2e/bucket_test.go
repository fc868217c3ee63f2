//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const (
	uploadFails = "curl -s 127.0.0.1:10270/metrics | grep -oP '^bootlet_backup_upload_failing \\K.*'"
	newestLocal = "bootlet backup list /var/backups/bootlet | tail -1 | grep -oP '[^/]+$'"
	// listDrillLeftovers prints what a drill may leave on a host.
	listDrillLeftovers = `ls -d /var/lib/bootlet-drill /etc/kubernetes/manifests/*drill* 2>/dev/null || true
		crictl pods | grep drill || true; pgrep -af '[-]-name=drill|drill[.]invalid' || true`
)

func TestBackupsInABucket(t *testing.T) {
	bucket, cp, other := framework.NewBucket(t), framework.NewWatchedNode(t), framework.NewNode(t, framework.WithoutImages)
	cp.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml")+bucket.Schedule("10s"), 0o600)
	cp.Sh(t, "bootlet up --config cluster.yaml; kubectl create secret generic kept --from-literal word=kept")
	cp.Apply(t, framework.Fixture(t, "widgets-crd.yaml"))
	cp.Sh(t, "kubectl wait --for condition=Established crd/widgets.example.com")
	cp.Apply(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: kept}}")
	bucket.WriteKey(t, cp)
	bucket.WriteKey(t, other)
	expectUpload := func(t *testing.T) {
		t.Helper()
		name := cp.Sh(t, "before=$("+newestLocal+" || true); until [ \"$("+newestLocal+")\" != \"$before\" ]; do sleep 1; done; "+newestLocal)
		other.WaitFor(t, "a new upload",
			bucket.Env()+"[[ ! $(bootlet backup list "+framework.BucketURL+" | tail -1 | grep -oP '[^/]+$') < "+name+" ]]")
		cp.WaitForOutput(t, "the uploads to work", uploadFails, "0")
	}

	cp.Subtest(t, "the schedule uploads, and prunes the bucket", func(t *testing.T) {
		for range 3 {
			expectUpload(t)
		}
		other.WaitForOutput(t, "two backups", bucket.Env()+"bootlet backup list "+framework.BucketURL+" | grep -c tar.age", "2")
		t.Log(cp.Sh(t, "bootlet backup list"))
	})

	cp.Subtest(t, "a command saves and verifies, and nothing leaves unencrypted", func(t *testing.T) {
		const url = "s3://backups/by hand/one.age"
		cp.ExpectFailure(t, "bootlet backup save '"+url+"'", "only encrypted")
		cp.Sh(t, "bootlet backup save '"+url+"' --recipient "+bucket.Recipient())
		other.Sh(t, bucket.Env()+"bootlet backup verify 's3://backups/by hand' --identity age.key | grep -F '"+url+"'")
		other.ExpectFailure(t, "AWS_ENDPOINT_URL="+bucket.Endpoint()+" bootlet backup verify '"+url+"'", "no credential")
		other.ExpectFailure(t, bucket.Env()+"AWS_SECRET_ACCESS_KEY=wrong bootlet backup verify '"+url+"'", "s3://backups/")
		other.ExpectFailure(t, bucket.Env()+"bootlet backup verify s3://backups/none", "no backup at")
		bucket.Sh(t, "! grep -rla 'PRIVATE KEY\\|bootlet-backup.json' "+framework.BucketData)
	})

	drill := bucket.Env() + "bootlet backup verify --restore --identity age.key 's3://backups/by hand'"
	for name, n := range map[string]*framework.Node{"beside the cluster": cp, "on a host with only a runtime": other} {
		n.Subtest(t, "a drill "+name+" reads every Secret, and leaves nothing", func(t *testing.T) {
			cp.ForbidAPIOutage(t)
			cp.ForbidRestarts(t)
			t.Log(n.Sh(t, drill+" 2>&1 | tee found"))
			n.Sh(t, "grep -E 'Secrets +"+cp.Sh(t, "kubectl get secrets -A --no-headers | wc -l")+", all read' found")
			n.Sh(t, "grep ' 1 widgets.example.com' found")
			n.ExpectOutput(t, listDrillLeftovers, "")
		})
	}

	cp.Subtest(t, "the agent cleans up after a drill that is killed", func(t *testing.T) {
		cp.Sh(t, drill+" & until pgrep -f '[-]-name=drill --initial.*--listen'; do sleep .2; done; kill -9 $!")
		cp.WaitForOutput(t, "the leftovers to go", listDrillLeftovers, "")
		cp.WaitHealthy(t)
	})

	cp.Subtest(t, "a drill fails if the backup's key does not open its Secrets", func(t *testing.T) {
		cp.Sh(t, `key=/etc/kubernetes/pki/encryption.yaml; cp $key right-key
			sed -i "s|secret: .*|secret: $(head -c 32 /dev/urandom | base64)|" $key; bootlet backup save wrong.tar; cat right-key >$key`)
		cp.Sh(t, "bootlet backup verify wrong.tar")
		cp.ExpectFailure(t, "bootlet backup verify --restore wrong.tar", "do not open all its Secrets")
		cp.ExpectOutput(t, listDrillLeftovers, "")
	})

	for _, fault := range []struct{ name, begin, end string }{
		{"hangs", "systemctl kill -s STOP s3", "systemctl kill -s CONT s3"},
		{"is full", "cat /dev/zero >" + framework.BucketData + "/filler || true", "rm " + framework.BucketData + "/filler; systemctl restart s3"},
		{"is down", "iptables -A INPUT -p tcp --dport 8333 -j REJECT", "iptables -F INPUT"},
	} {
		cp.Subtest(t, "while the server "+fault.name+", local backups go on, and status and a metric say so", func(t *testing.T) {
			bucket.Sh(t, fault.begin)
			before := cp.Sh(t, newestLocal)
			cp.WaitForOutput(t, "the metric", uploadFails, "1")
			cp.WaitFor(t, "the warning", "bootlet status | grep 'do not reach their bucket' >warning")
			t.Log(cp.Sh(t, "cat warning"))
			cp.WaitFor(t, "a local backup", "[ $("+newestLocal+") != "+before+" ]")
			bucket.Sh(t, fault.end)
			expectUpload(t)
		})
	}
	cp.Sh(t, "{ journalctl; bootlet status -o json; kubectl get nodes -o yaml; } >shown; ! grep -a "+bucket.SecretKey()+" shown")
	other.Sh(t, "test ! -e /var/lib/bootlet")
}

// TestLossOfASite takes three control-plane nodes and a worker through a rollback, an upgrade, a rotation of the keys, and the loss
// of the whole control plane.
func TestLossOfASite(t *testing.T) {
	bucket, first, host := framework.NewBucket(t), framework.NewWatchedNode(t), newBareNode(t)
	first.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml")+bucket.Schedule("1m"), 0o600)
	first.Sh(t, "bootlet up --config cluster.yaml --kubernetes-version 1.33.4")
	c := &framework.HACluster{Servers: []*framework.Node{first}}
	c.AddServer(t)
	c.AddServer(t)
	b := framework.NewBackupCluster(t, first)
	c.WaitHealthy(t)
	f := framework.FleetOf(first, c.Servers[1], c.Servers[2], b.Worker)
	b.Worker.ForbidRestarts(t, "kube-proxy", "coredns", "canary")
	w := startWriter(t, c.Servers)
	run := func(t *testing.T, command string) {
		t.Helper()
		stop := f.StartClient(t, framework.ClientOptions{Name: "a writing client", Retries: true, Writes: true})
		t.Log(f.Sh(t, framework.OperationCommand(command)+" 2>&1"))
		if seen := stop(); !seen.SawNoOutage() {
			t.Errorf("the API did not keep serving: %s", seen)
		}
	}

	f.Step(t, "a held upgrade is rolled back while a node has no power", func(t *testing.T) {
		run(t, "upgrade 1.34.3 --hold"+keepPods)
		f.ExpectOutput(t, listServerVersions, emulating)
		f.Sh(t, "kubectl create deployment held --replicas 0 --image "+lab.BusyboxImage+"; kubectl create secret generic held")
		c.Servers[2].CutPower(t)
		f.WaitFor(t, "a write without that node", "kubectl --request-timeout 2s annotate --overwrite secret held cut=true")
		run(t, "operation rollback")
		f.Sh(t, "kubectl get deployment/held secret/held; kubectl get --raw /version | grep v1.33.4")
		c.Servers[2].Boot(t)
		c.WaitHealthy(t)
		expectBackAt(t, f, "1.33.4")
		w.expectAllKept(t)
	})

	f.Step(t, "it is upgraded for good, and the keys are rotated", func(t *testing.T) {
		run(t, "upgrade 1.34.3"+keepPods)
		expectBackAt(t, f, "1.34.3")
		before := f.Sh(t, keysDigest)
		run(t, "certs rotate-keys")
		expectKeysRotated(t, before, c.Servers...)
		w.expectAllKept(t)
	})

	written, now := w.acknowledged(c.Servers...), first.Sh(t, "date +%s")
	first.WaitFor(t, "a newer upload", "curl -s 127.0.0.1:10270/metrics | awk '$1 ~ /^bootlet_backup_last_upload/ && $2 > "+now+"' | grep .")
	for _, n := range c.Servers {
		n.CutPower(t)
	}
	bucket.WriteKey(t, host)
	host.Subtest(t, "a bare host recovers from the bucket", func(t *testing.T) {
		out := host.Sh(t, bucket.Env()+"bootlet recover --yes --identity age.key --backup "+framework.BucketURL)
		t.Log(out)
		b.Worker.Sh(t, "bootlet recover --yes --server "+host.IP().String())
		framework.FleetOf(host, b.Worker).ExpectUpgradedTo(t, "1.34.3")
		host.WaitForOutput(t, "the Service to answer", "kubectl exec client -- timeout 3 wget -qO- http://web", "hello")
		kept := strings.Fields(host.Sh(t, "kubectl get secret held >/dev/null; kubectl get configmaps -o jsonpath='{..metadata.name}'"))
		if lost := sets.New(written...).Delete(kept...); lost.Len() > 0 {
			t.Errorf("writes from before the last backup are lost: %v", sets.List(lost))
		}
		t.Logf("all %d writes are there", len(written))
	})
}
