//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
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
	path, err := filepath.Abs(filepath.Join(binDir, "bootlet-"+lastRelease))
	must(t, err)
	if _, err := os.Stat(path); err != nil {
		const script = `git archive "$1" | tar -x -C "$2"; cd "$2"; CGO_ENABLED=0 go build -ldflags "-s -w" -o "$3" ./cmd/bootlet`
		build := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", script, "build", lastRelease, t.TempDir(), path)
		build.Dir = ".."
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("cannot build %s, which needs a clone with its history: %v\n%s", lastRelease, err, out)
		}
	}
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// newMemberOfRelease is a blank node whose bootlet command is that build.
func newMemberOfRelease(t *testing.T, build string) *node {
	t.Helper()
	n := newMember(t)
	n.sh(t, "cp "+hostBootlet+" "+currentBuild+"; sync "+currentBuild)
	n.write(t, hostBootlet, build, 0o755)
	return n
}

func TestFromTheLastRelease(t *testing.T) {
	build := releasedBuild(t)
	cp, worker := newMemberOfRelease(t, build), newMemberOfRelease(t, build)
	// This flag made the release drop NodeRestriction.
	const flag = "apiServer: {extraArgs: [--enable-admission-plugins=LimitPodHardAntiAffinityTopology]}\n"
	cp.write(t, "/root/cluster.yaml", fixture(t, "quick-trials.yaml")+flag, 0o644)
	cp.sh(t, "bootlet up --config /root/cluster.yaml")
	worker.sh(t, cp.joinCommand(t))
	e, f := newEstateOf(t, cp, worker), fleet{cp, []*node{worker}}
	e.awaitHealthy(t)
	e.save(t)

	f.step(t, "every node moves to this bootlet, and no workload restarts", func(t *testing.T) {
		worker.keepContainers(t, "canary")
		for _, n := range f.all() {
			n.sh(t, "cmp "+installedBootlet+" "+hostBootlet+"; ! cmp -s "+installedBootlet+" "+currentBuild)
			must(t, n.Push(t.Context()))
		}
		t.Log(f.sh(t, operate("upgrade --bootlet "+currentBuild)+" 2>&1"))
		cp.expectBootlet(t, currentBuild)
		worker.sh(t, "cmp "+installedBootlet+" "+currentBuild+"; "+runsBuild(agentProcess, currentBuild))
		e.expectWhole(t)
	})

	f.step(t, "the cluster gets backups and new rights, and the fix for its dropped plugin works", func(t *testing.T) {
		f.await(t, "a scheduled backup", "bootlet backup verify /var/backups/bootlet/bootlet-*.tar")
		f.sh(t, "kubectl get namespace bootlet-operations")
		worker.sh(t, restrictedLabel+" --dry-run=server")
		f.expectDiagnosis(t, "NodeRestriction")
		f.sh(t, `eval "$(bootlet diagnose | grep -o 'kubectl -n kube-system patch.*' || true)"`)
		worker.await(t, "the plugin", "{ "+restrictedLabel+" --dry-run=server 2>&1 || true; } | grep 'not allowed'")
		f.awaitHealthy(t)
		f.await(t, "a clean diagnosis", "bootlet diagnose")
	})

	f.step(t, "a kubelet rolls out", func(t *testing.T) {
		worker.keepContainers(t, "canary")
		f.sh(t, kubelet("upgrade 1.34.0"))
		f.expectVersions(t, "1.34.0", "1.34.0")
		e.expectWhole(t)
	})

	f.step(t, "both nodes return from a power cut", func(t *testing.T) {
		worker.cut(t)
		cp.sh(t, "kubectl create configmap acknowledged")
		cp.powerCut(t)
		worker.boot(t)
		cp.await(t, "the API", "kubectl delete configmap acknowledged")
		e.expectWhole(t)
	})

	f.step(t, "the release's backup is recovered", func(t *testing.T) {
		f.sh(t, "kubectl delete configmap kept-1")
		t.Log(f.sh(t, fromBackup))
		e.expectWhole(t)
	})
}
