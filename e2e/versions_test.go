//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/assets"
	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// newest is the default version of a cluster, and beforeNewest is a release of the minor before it.
const newest, beforeNewest = "1.37.2", "1.36.8"

func TestVersionsNewest(t *testing.T) {
	n := framework.NewNode(t, framework.WithoutImages)
	n.ForbidTwoKubelets(t)
	runSmokeTest(t, n, "env -u BOOTLET_KUBERNETES_VERSION bootlet up", newest, beforeNewest)
}

func TestVersionsDebianContainerd(t *testing.T) {
	n := framework.NewNode(t, func(o *lab.Options) { o.DebianContainerd = true })
	n.ForbidTwoKubelets(t)
	n.ExpectOutput(t, "readlink /proc/$(systemctl show -P MainPID containerd)/exe", "/usr/bin/containerd")
	t.Log(n.Sh(t, "containerd --version"))
	if !runSmokeTest(t, n, "bootlet up", lab.DefaultVersion(), "1.34.0") {
		return
	}
	n.Sh(t, "bootlet preflight | grep 'does not pin images'")

	// This containerd does not keep the name by which a pod asks for its image.
	n.Write(t, "/etc/bootlet/kubelet-sources.yaml", "images: [registry.example.com]\n", 0o644)
	f := framework.FleetOf(n)
	f.ExpectRolloutStalls(t, "kubectl -n kube-system set image ds/kubelet kubelet="+lab.KubeletImage(lab.DefaultVersion()),
		"add registry.lab.test/kubelet to images")
	n.Write(t, "/etc/bootlet/kubelet-sources.yaml", "images: [registry.lab.test/kubelet]\n", 0o644)
	n.Sh(t, framework.KubeletCommand("retry"))
	f.WaitForVersions(t, lab.DefaultVersion())

	n.Sh(t, "bootlet reset --yes")
	n.ExpectOutput(t, "crictl pods -q; "+framework.ListInstalledFiles, "")
}

// TestVersionsUpgrade takes a control-plane node and a worker through each of the compiled minors.
func TestVersionsUpgrade(t *testing.T) {
	f := framework.FleetOf(framework.NewQuickCluster(t))
	f.Workers = []*framework.Node{f.AddNode(t)}
	f.StartWeb(t)
	// The workload's pods have no owner that would replace them after a drain.
	f.Sh(t, `kubectl -n kube-system patch configmap bootlet-rollout -p '{"data":{"drain":"never"}}'`)
	expectFlagsMatchTable(t, f.Node, lab.DefaultVersion())

	for _, version := range []string{"1.35.12", beforeNewest, newest} {
		f.Step(t, "to "+version, func(t *testing.T) {
			t.Log(f.Sh(t, framework.OperationCommand("upgrade "+version)+" 2>&1"))
			f.ExpectUpgradedTo(t, version)
			f.WaitForWeb(t)
			f.ExpectOutput(t, "kubectl get pods -o jsonpath='{..restartCount}'", "0 0")
			expectFlagsMatchTable(t, f.Node, version)
			f.ExpectNoFlagMissing(t, version)
			dns := map[bool]string{true: "CoreDNS-1.12.1", false: "CoreDNS-1.14.6"}[version == "1.35.12"]
			f.ExpectOutput(t, "kubectl -n kube-system logs deploy/coredns | grep '^CoreDNS-'", dns)
		})
	}

	f.Step(t, "a node joins the newest", func(t *testing.T) {
		worker := f.Workers[0]
		f.Sh(t, "kubectl delete pod web client; bootlet node remove --yes "+worker.Name)
		worker.Sh(t, "bootlet reset --yes; "+f.JoinCommand(t))
		f.WaitForVersions(t, newest, newest)
		f.WaitHealthy(t)
	})
}

// expectFlagsMatchTable checks that the running programs have or lack each flag, as the table of versions says.
func expectFlagsMatchTable(t *testing.T, n *framework.Node, version string) {
	t.Helper()
	var table struct {
		Minors []struct {
			Minor string
			Flags map[string]struct{ Added, Removed []string }
		}
	}
	text, err := assets.Read("versions.yaml")
	framework.Must(t, err)
	framework.Must(t, yaml.Unmarshal(text, &table))

	reached := true
	for _, row := range table.Minors {
		for program, flags := range row.Flags {
			for _, name := range slices.Concat(flags.Added, flags.Removed) {
				// With --help the program parses its flags and starts nothing. The process is named exe, so it is not counted as a second kubelet.
				r := n.Run(t, fmt.Sprintf("/proc/$(pgrep -xo %.15s)/exe --%s=x --help", program, name))
				has := !strings.Contains(r.Output(), "unknown flag: --"+name)
				if want := slices.Contains(flags.Added, name) == reached; has != want || r.ExitCode > 1 {
					t.Errorf("by the table, %s %s has --%s: %t; but %.300s", program, version, name, want, r)
				}
			}
		}
		reached = reached && !strings.HasPrefix(version, row.Minor+".")
	}
}
