//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

const (
	// lastRelease is the commit whose clusters and backups must work with this one.
	lastRelease = "c333c67"
	// hostBootlet is the command that a node's administrator runs, and currentBuild a copy of this commit's.
	hostBootlet  = "/usr/local/bin/bootlet"
	currentBuild = "/root/bootlet-current"
)

// releasedBuild compiles the last release from the repository's history, once for a checkout.
func releasedBuild(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(framework.BinDir, "bootlet-"+lastRelease))
	framework.Must(t, err)
	if _, err := os.Stat(path); err != nil {
		const script = `git archive "$1" | tar -x -C "$2"; cd "$2"; CGO_ENABLED=0 go build -ldflags "-s -w" -o "$3" ./cmd/bootlet`
		build := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", script, "build", lastRelease, t.TempDir(), path)
		build.Dir = ".."
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("cannot build %s, which needs a clone with its history: %v\n%s", lastRelease, err, out)
		}
	}
	content, err := os.ReadFile(path)
	framework.Must(t, err)
	return string(content)
}

// newNodeOfRelease boots a blank node whose bootlet command is that build.
func newNodeOfRelease(t *testing.T, build string) *framework.Node {
	t.Helper()
	n := framework.NewWatchedNode(t)
	n.Sh(t, "cp "+hostBootlet+" "+currentBuild+"; sync "+currentBuild)
	n.Write(t, hostBootlet, build, 0o755)
	return n
}

func TestCoreFromTheLastRelease(t *testing.T) {
	build := releasedBuild(t)
	cp, worker := newNodeOfRelease(t, build), newNodeOfRelease(t, build)
	// This flag made the release drop NodeRestriction.
	const flag = "apiServer: {extraArgs: [--enable-admission-plugins=LimitPodHardAntiAffinityTopology]}\n"
	cp.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml")+flag, 0o644)
	cp.Sh(t, "bootlet up --config /root/cluster.yaml")
	worker.Sh(t, cp.JoinCommand(t))
	b, f := framework.BackupClusterOf(t, cp, worker), framework.FleetOf(cp, worker)
	b.WaitHealthy(t)
	b.SaveBackup(t)

	f.Step(t, "every node moves to this bootlet, no workload restarts, and the worker gets a CoreDNS pod", func(t *testing.T) {
		worker.ForbidRestarts(t, "canary", "coredns")
		for _, n := range f.All() {
			n.Sh(t, "cmp "+framework.InstalledBootlet+" "+hostBootlet+"; ! cmp -s "+framework.InstalledBootlet+" "+currentBuild)
			framework.Must(t, n.Push(t.Context()))
		}
		t.Log(f.Sh(t, framework.OperationCommand("upgrade --bootlet "+currentBuild)+" 2>&1"))
		cp.ExpectBootlet(t, currentBuild)
		worker.Sh(t, "cmp "+framework.InstalledBootlet+" "+currentBuild+"; "+framework.RunsBuild(framework.AgentPID, currentBuild))
		worker.WaitFor(t, "a CoreDNS pod", "crictl ps -q --name coredns | grep .")
		f.WaitForCoreDNS(t)
		b.ExpectIntact(t)
	})

	f.Step(t, "the cluster gets backups and new rights, and the fix for its dropped plugin works", func(t *testing.T) {
		f.WaitFor(t, "a scheduled backup", "bootlet backup verify /var/backups/bootlet/bootlet-*.tar")
		f.Sh(t, "kubectl get namespace bootlet-operations")
		worker.Sh(t, framework.SetRestrictedLabel+" --dry-run=server")
		f.WaitForDiagnosis(t, "NodeRestriction")
		f.Sh(t, `eval "$(bootlet diagnose | grep -o 'kubectl -n kube-system patch.*' || true)"`)
		worker.WaitFor(t, "the plugin", "{ "+framework.SetRestrictedLabel+" --dry-run=server 2>&1 || true; } | grep 'not allowed'")
		f.WaitHealthy(t)
		f.WaitFor(t, "a clean diagnosis", "bootlet diagnose")
	})

	f.Step(t, "a kubelet rolls out", func(t *testing.T) {
		worker.ForbidRestarts(t, "canary")
		f.Sh(t, framework.KubeletCommand("upgrade 1.34.0"))
		f.WaitForVersions(t, "1.34.0", "1.34.0")
		b.ExpectIntact(t)
	})

	f.Step(t, "both nodes return from a power cut", func(t *testing.T) {
		worker.CutPower(t)
		cp.Sh(t, "kubectl create configmap acknowledged")
		cp.PowerCycleOffline(t)
		worker.Boot(t)
		cp.WaitFor(t, "the API", "kubectl delete configmap acknowledged")
		b.ExpectIntact(t)
	})

	f.Step(t, "the release's backup is recovered", func(t *testing.T) {
		f.Sh(t, "kubectl delete configmap kept-1")
		t.Log(f.Sh(t, framework.RecoverFromBackup))
		b.ExpectRecovered(t)
	})
}
