//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/assets"
	"github.com/bootlet/bootlet/hack/lab"
)

// newest is the version of a cluster that names none, and beforeNewest is of the minor before it.
const newest, beforeNewest = "1.37.2", "1.36.8"

func TestVersionsNewest(t *testing.T) {
	n := newNode(t, blank)
	n.forbidTwoKubelets(t)
	coreStory(t, n, "env -u BOOTLET_KUBERNETES_VERSION bootlet up", newest, beforeNewest)
}

func TestVersionsDebianContainerd(t *testing.T) {
	n := newNode(t, func(o *lab.Options) { o.DebianContainerd = true })
	n.forbidTwoKubelets(t)
	n.expectOutput(t, "readlink /proc/$(systemctl show -P MainPID containerd)/exe", "/usr/bin/containerd")
	t.Log(n.sh(t, "containerd --version"))
	if !coreStory(t, n, "bootlet up", lab.DefaultVersion(), "1.34.0") {
		return
	}
	n.sh(t, "bootlet preflight | grep 'does not pin images'")

	// This containerd does not keep the name by which a pod asks for its image.
	n.write(t, "/etc/bootlet/kubelet-sources.yaml", "images: [registry.example.com]\n", 0o644)
	f := fleet{node: n}
	f.stall(t, system+"set image ds/kubelet kubelet="+lab.KubeletImage(lab.DefaultVersion()), "add registry.lab.test/kubelet to images")
	n.write(t, "/etc/bootlet/kubelet-sources.yaml", "images: [registry.lab.test/kubelet]\n", 0o644)
	n.sh(t, kubelet("retry"))
	f.expectVersions(t, lab.DefaultVersion())

	n.sh(t, "bootlet reset --yes")
	n.expectOutput(t, "crictl pods -q; "+footprint, "")
}

// TestVersionsUpgrade takes a control-plane node and a worker through each of the compiled minors.
func TestVersionsUpgrade(t *testing.T) {
	f := fleet{node: newQuickCluster(t)}
	f.workers = []*node{f.add(t)}
	f.startWeb(t)
	// The workload's pods have no owner that would replace them after a drain.
	f.sh(t, system+`patch configmap bootlet-rollout -p '{"data":{"drain":"never"}}'`)
	f.expectFlagsAsInTheTable(t, lab.DefaultVersion())

	for _, version := range []string{"1.35.12", beforeNewest, newest} {
		f.step(t, "to "+version, func(t *testing.T) {
			t.Log(f.sh(t, operate("upgrade "+version)+" 2>&1"))
			f.expectUpgradedTo(t, version)
			f.awaitWeb(t)
			f.expectOutput(t, "kubectl get pods -o jsonpath='{..restartCount}'", "0 0")
			f.expectFlagsAsInTheTable(t, version)
			f.expectNoFlagMissing(t, version)
		})
	}

	f.step(t, "a node joins the newest", func(t *testing.T) {
		worker := f.workers[0]
		f.sh(t, "kubectl delete pod web client; bootlet node remove --yes "+worker.Name)
		worker.sh(t, "bootlet reset --yes; "+f.joinCommand(t))
		f.expectVersions(t, newest, newest)
		f.awaitHealthy(t)
	})
}

// expectFlagsAsInTheTable asks the running programs for each flag that the table of versions names.
func (n *node) expectFlagsAsInTheTable(t *testing.T, version string) {
	t.Helper()
	var table struct {
		Minors []struct {
			Minor string
			Flags map[string]struct{ Added, Removed []string }
		}
	}
	text, err := assets.Read("versions.yaml")
	must(t, err)
	must(t, yaml.Unmarshal(text, &table))

	reached := true
	for _, row := range table.Minors {
		for program, flags := range row.Flags {
			for _, name := range slices.Concat(flags.Added, flags.Removed) {
				// With --help it parses its flags, and starts nothing. Under this name it is no second kubelet.
				r := n.run(t, fmt.Sprintf("/proc/$(pgrep -xo %.15s)/exe --%s=x --help", program, name))
				has := !strings.Contains(r.output(), "unknown flag: --"+name)
				if want := slices.Contains(flags.Added, name) == reached; has != want || r.status > 1 {
					t.Errorf("by the table, %s %s has --%s: %t; but %.300s", program, version, name, want, r)
				}
			}
		}
		reached = reached && !strings.HasPrefix(version, row.Minor+".")
	}
}
