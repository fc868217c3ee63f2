//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/fstest"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// brokenRuntimes serves the lab's files, and beside them versions of containerd and runc whose programs are these scripts.
func brokenRuntimes(t *testing.T, files http.Handler) http.Handler {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle("/", files)
	serve := func(dir, name, sumsName string, content []byte) {
		mux.HandleFunc(dir+name, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) })
		mux.HandleFunc(dir+sumsName, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, "%x  %s\n", sha256.Sum256(content), name)
		})
	}
	for version, script := range map[string]string{"2.9.1": "echo cannot open the store >&2; exit 1", "2.9.2": "exec sleep infinity"} {
		var packed bytes.Buffer
		zipped := gzip.NewWriter(&packed)
		archive, program := tar.NewWriter(zipped), &fstest.MapFile{Data: []byte("#!/bin/sh\n" + script + "\n")}
		framework.Must(t, archive.AddFS(fstest.MapFS{"bin/containerd": program, "bin/containerd-shim-runc-v2": program, "bin/ctr": program}))
		framework.Must(t, errors.Join(archive.Close(), zipped.Close()))
		name := "containerd-static-" + version + "-linux-amd64.tar.gz"
		serve("/containerd/v"+version+"/", name, name+".sha256sum", packed.Bytes())
	}
	serve("/runc/v1.9.1/", "runc.amd64", "runc.sha256sum", []byte("#!/bin/sh\nexit 1\n"))
	serve("/runc/v1.9.2/", "runc.amd64", "runc.sha256sum",
		[]byte("#!/bin/sh\ncase \"$*\" in *' create '*) exit 1;; esac\nexec /root/runc \"$@\"\n"))
	return mux
}

func TestRuntimeUpgrade(t *testing.T) {
	cp, worker := newBareNode(t), newBareNode(t)
	site := "http://" + cp.Serve(t, brokenRuntimes(t, cp.ForwardTo(lab.FilesPort)))
	sites := " --containerd-release-url " + site + "/containerd --runc-release-url " + site + "/runc"
	cp.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
	cp.Sh(t, "bootlet up --config cluster.yaml"+sites)
	cp.Sh(t, "cp /opt/bootlet/runtime/current/bin/runc /root/runc")
	worker.Sh(t, cp.JoinCommand(t)+sites)
	f := framework.FleetOf(cp, worker)
	cp.Sh(t, framework.RunWebPod("a", cp)+"; "+framework.RunWebPod("b", worker))
	cp.WaitForPodTraffic(t, "a", "b")
	expectVersion := func(t *testing.T, version string) {
		t.Helper()
		for _, n := range f.All() {
			n.WaitForOutput(t, "containerd "+version, getContainerd, version)
			n.ExpectOutput(t, "ls /opt/bootlet/runtime | cut -d- -f1 | xargs", version+" current")
		}
		f.WaitHealthy(t)
		cp.WaitForPodTraffic(t, "a", "b")
	}

	for _, bad := range []struct{ name, setting, reason string }{
		{"a containerd that exits", "containerdVersion: 2.9.1", "cannot open the store"},
		{"a containerd that hangs", "containerdVersion: 2.9.2", "failed the trial"},
		{"a runc that always fails", "runcVersion: 1.9.1", "cannot read the running containers"},
		{"a runc that starts no container", "runcVersion: 1.9.2", "the check pod-start"},
	} {
		f.Step(t, bad.name+" gets no further than the first node", func(t *testing.T) {
			cp.ForbidRestarts(t, "canary")
			worker.ForbidRestarts(t, "canary")
			worker.ForbidChange(t, "systemctl show -P MainPID containerd")
			cp.ExpectFailure(t, framework.Reconfigure("containerRuntime: {"+bad.setting+"}"), bad.reason, " on containerd "+oldContainerd)
			cp.Sh(t, "bootlet operation abort")
			expectVersion(t, oldContainerd)
		})
	}

	f.Step(t, "a power cut in a trial ends on the old runtime", func(t *testing.T) {
		cp.Sh(t, "{ cat cluster.yaml; echo 'containerRuntime: {containerdVersion: 2.9.2}'; } >next.yaml; "+
			"systemd-run bootlet upgrade --config /root/next.yaml")
		cp.WaitFor(t, "the trial", "readlink /opt/bootlet/runtime/current | grep ^2.9.2; sync")
		cp.CutPower(t)
		cp.Boot(t)
		cp.WaitForOutput(t, "the Operation to fail", framework.GetOperationPhase, "Failed")
		cp.Sh(t, "kubectl get operations.bootlet.io -o yaml | grep interrupted; bootlet operation abort")
		expectVersion(t, oldContainerd)
	})

	f.Step(t, "a real upgrade goes node by node, and restarts no container", func(t *testing.T) {
		f.ForbidDisruption(t)
		t.Log(cp.Sh(t, framework.Reconfigure("containerRuntime: {containerdVersion: "+newContainerd+", runcVersion: 1.5.3}")+" 2>&1"))
		expectVersion(t, newContainerd)
	})

	f.Step(t, "pods from before it can be deleted, and a worker that was away catches up", func(t *testing.T) {
		cp.Sh(t, "kubectl delete pod a b; "+framework.RunWebPod("a", cp)+"; "+framework.RunWebPod("b", worker))
		cp.WaitForPodTraffic(t, "a", "b")
		worker.CutPower(t)
		cp.WaitFor(t, "the worker to be away", "kubectl get node "+worker.Name+" -o jsonpath='{.spec.taints}' | grep unreachable")
		t.Log(cp.Sh(t, framework.Reconfigure("")+" 2>&1"))
		worker.Boot(t)
		f.WaitHealthy(t)
		worker.ExpectOutput(t, getContainerd, newContainerd)
		t.Log(cp.Sh(t, framework.Reconfigure("")+" 2>&1"))
		worker.ExpectOutput(t, getContainerd, oldContainerd)
		cp.ExpectOutput(t, getContainerd, oldContainerd)
	})
}
