// Package reset removes a node, with its pods, data and keys, from this host.
package reset

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const localStorageDir = "/var/lib/local-storage"

// Plan is what a reset would remove from this host.
type Plan struct {
	machine
	ownership
	sockets []string
	pods    int
}

// ownership says which parts of a host's node are bootlet's.
type ownership struct {
	// installed says that bootlet set this host up, and ownEtcd that it also runs its etcd here.
	installed, ownEtcd bool
	// adopted says that the node, its etcd and its keys are kubeadm's, and only the kubelet is under bootlet.
	adopted bool
}

// Survey returns the plan of a reset of this host. It changes nothing.
func Survey(ctx context.Context, node nodestate.Node) Plan { return newMachine(node).survey(ctx) }

func (m machine) readOwnership() ownership {
	settings := m.SettingsFile()
	// Any one sign will do, since the others may be damaged, or gone with a reset that was killed.
	signs := append(settings.Dir.Sub(settings.Name), m.Path(nodestate.Binary), m.Path("/etc/systemd/system/"+nodestate.AgentUnit))
	o := ownership{installed: slices.ContainsFunc(signs, fsutil.Exists), adopted: host.OriginOf(m.Node) == host.Adopted}
	o.ownEtcd = o.installed && !o.adopted && m.hasEtcdPod()
	return o
}

func (m machine) survey(ctx context.Context) Plan {
	p := Plan{machine: m, ownership: m.readOwnership()}
	if known, err := m.Settings(); err == nil && known.RuntimeSocket != "" {
		p.sockets = []string{known.RuntimeSocket}
	} else {
		p.sockets = slices.DeleteFunc(host.RuntimeSockets(), func(socket string) bool { return !fsutil.Exists(m.Path(socket)) })
	}
	for _, socket := range p.sockets {
		p.pods += countPods(ctx, m.Path(socket))
	}
	return p
}

// hasEtcdPod reports whether there is a static pod file named etcd. It does not read the file, which may be damaged.
func (m machine) hasEtcdPod() bool {
	entries, _ := os.ReadDir(m.Path(nodestate.StaticPodDir)) // on unknown, the data stays
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name())) == "etcd"
	})
}

// dataDirs lists the directories that are removed first, in order. etcd's data comes before the files that show it to be bootlet's.
func (p Plan) dataDirs() []string {
	dirs := []string{
		nodestate.StateDir, nodestate.StateCopyDir, nodestate.RunDir, nodestate.KubeletRoot,
		"/var/log/pods", "/var/log/containers", nodestate.StaticPodDir,
	}
	if p.ownEtcd {
		return append([]string{nodestate.EtcdDataDir}, dirs...)
	}
	return dirs
}

// allDirs are the directories that a reset clears.
func (p Plan) allDirs() []string {
	return append(p.dataDirs(), nodestate.PKIDir, nodestate.KubernetesDir, nodestate.InstallDir)
}

// Blank reports whether there is nothing to remove.
func (p Plan) Blank() bool {
	return !p.installed && p.pods == 0 && len(p.installedPrograms()) == 0 && !slices.ContainsFunc(p.allDirs(), p.hasContent)
}

// checkNotAdopted refuses an adopted node, which is kubeadm's to destroy.
func (p Plan) checkNotAdopted() error {
	if p.adopted {
		return hint.Errorf("this node was made by kubeadm, and bootlet has only adopted its kubelet").
			Fix("run 'bootlet eject' to take bootlet off it; to destroy the node, run 'kubeadm reset' as well")
	}
	return nil
}

// WriteText prints what would be removed, and what would stay. Like Run, it fails on an adopted node.
func (p Plan) WriteText(out io.Writer) error {
	if err := p.checkNotAdopted(); err != nil {
		return err
	}
	if p.Blank() {
		_, err := fmt.Fprintln(out, "This host is blank: there is nothing to remove.")
		return err
	}
	var text bytes.Buffer
	if !p.installed {
		text.WriteString("bootlet did not set up this host. Any Kubernetes node on it is another tool's, and is destroyed too.\n")
	}
	fmt.Fprintf(&text, "A reset stops and disables %s, and removes:\n", strings.Join(host.Units(), " and "))
	fmt.Fprintf(&text, "  every Kubernetes pod on this host (%d seen)\n", p.pods)
	text.WriteString("  bootlet's units, kernel settings files, firewall rules and pod network, and kube-proxy's rules\n")
	text.WriteString(ui.Indented(p.installedPrograms()))
	notes := map[string]string{
		nodestate.EtcdDataDir: " (all of the cluster's data)",
		nodestate.PKIDir:      " (the cluster's keys)",
		nodestate.KubeletRoot: " (mounted volumes are only unmounted)",
	}
	for _, dir := range slices.Sorted(slices.Values(p.allDirs())) {
		if !p.hasContent(dir) {
			continue
		}
		shown := dir
		if target, err := os.Readlink(p.Path(dir)); err == nil {
			shown = "all that is in " + target + ", where " + dir + " leads"
		}
		fmt.Fprintf(&text, "  %s%s\n", shown, notes[dir])
	}
	if !p.ownEtcd && p.hasContent(nodestate.EtcdDataDir) {
		fmt.Fprintf(&text, "%s stays: nothing shows that it is the data of bootlet's etcd.\n", nodestate.EtcdDataDir)
	}
	for _, kept := range [][2]string{{nodestate.AuditLogDir, "the audit log"}, {localStorageDir, "the volumes of the add-on local-storage"}} {
		if p.hasContent(kept[0]) {
			fmt.Fprintf(&text, "%s stays, with %s.\n", kept[0], kept[1])
		}
	}
	if dir := p.backupDir(); p.hasContent(dir) {
		fmt.Fprintf(&text, "%s stays: its backups hold the cluster's keys and data, so delete them before the host leaves your hands.\n", dir)
	}
	_, err := text.WriteTo(out)
	return err
}

func (m machine) backupDir() string {
	setup, _ := m.Setup() // without one, only the default directory is known
	return setup.Cluster.Backups.LocalDirectory()
}

func (m machine) hasContent(dir string) bool {
	entries, _ := os.ReadDir(m.Path(dir)) // what is missing has none
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() != lostAndFound })
}
