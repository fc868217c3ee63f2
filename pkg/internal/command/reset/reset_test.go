package reset

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

func wantIn(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func TestANodeBecomesBlank(t *testing.T) {
	h := newNode(t)
	h.write("/var/log/syslog", "/home/user/data")
	h.must(os.Symlink(h.Path("/home/user"), h.Path(nodestate.KubeletRoot+"/link")))
	wantIn(t, h.resetLeaves("/var/log/syslog", "/home/user/data"), nodestate.EtcdDataDir+" (all of the cluster's data)")
	dirs := []string{nodestate.EtcdDataDir, nodestate.KubernetesDir, nodestate.KubeletRoot, nodestate.InstallDir, nodestate.StateDir}
	for _, dir := range dirs {
		if fsutil.Exists(h.Path(dir)) {
			t.Errorf("%s is left", dir)
		}
	}
	h.calls = nil
	wantIn(t, h.resetLeaves("/var/log/syslog", "/home/user/data"), "nothing to remove")
	if len(h.calls) > 0 {
		t.Errorf("a blank host had %q", h.calls)
	}
}

func TestAKilledResetKeepsTheCAAndIsFinishedByTheNext(t *testing.T) {
	for removals := 1; ; removals++ {
		h := newNode(t)
		ctx, kill := context.WithCancel(t.Context())
		remove, count := h.remove, 0
		h.remove = func(dir *os.Root, name string) error {
			count++
			if count == removals {
				kill()
			}
			return remove(dir, name)
		}
		_, _ = h.reset(ctx)
		kill()
		if left := h.files(); !slices.Contains(left, nodestate.CAFile) && len(left) > 0 && !slices.Equal(left, []string{nodestate.Binary}) {
			t.Errorf("after %d removals the CA is gone, but not %q", removals, left)
		}
		if count < removals {
			return
		}
		h.resetLeaves()
	}
}

func TestEtcdDataStaysUnlessItIsBootlets(t *testing.T) {
	const data = nodestate.EtcdDataDir + "/member/snap/db"
	external := newNode(t)
	external.must(os.Remove(external.Path(nodestate.StaticPodDir + "/etcd.yaml")))
	external.moveBehindLink(nodestate.EtcdDataDir, nodestate.StateDir+"/etcd")
	wantIn(t, external.resetLeaves(nodestate.EtcdDataDir, nodestate.StateDir+"/etcd/member/snap/db"), nodestate.EtcdDataDir+" stays")

	// A refused up leaves rendered assets on a kubeadm node, which do not make it bootlet's.
	kubeadm := newHost(t)
	kubeadm.write(data, nodestate.CAFile, nodestate.StaticPodDir+"/etcd.yaml", nodestate.AssetDir+"/tls/ca.crt")
	wantIn(t, kubeadm.resetLeaves(data), "bootlet did not set up this host",
		nodestate.PKIDir+" (the cluster's keys)", nodestate.EtcdDataDir+" stays")
}

func TestVolumesAreUnmountedAndOtherMountsKept(t *testing.T) {
	h := newNode(t)
	h.moveBehindLink(nodestate.KubeletRoot, "/disk")
	h.mount("/disk/pods/a/volume")
	h.mount("/disk/pods/a/volume/inner")
	h.mount("/disk2")
	h.mount(nodestate.StateDir + "/deep/backups")
	shown := h.resetLeaves(nodestate.KubeletRoot, "/unmounted/volume/data", "/unmounted/volume/inner/data", "/disk2/data",
		nodestate.StateDir+"/deep/backups/data")
	wantIn(t, shown, "backups is a mount point")
	if want := []string{"stop units", "isolate /disk/pods/a/volume", "unmount /disk/pods/a/volume"}; !slices.Equal(h.calls, want) {
		t.Errorf("did %q, want %q", h.calls, want)
	}
}

func TestAVolumeThatStaysMountedStopsTheReset(t *testing.T) {
	h := newNode(t)
	h.mount(nodestate.KubeletRoot + "/pods/a/volume")
	h.unmount = func(string) error { return unix.EPERM }
	before := h.files()
	_, err := h.reset(t.Context())
	if err == nil || !strings.Contains(err.Error(), "volume is still mounted") || !slices.Equal(h.files(), before) {
		t.Errorf("got %v, and left %q", err, h.files())
	}
}

func TestALinkedDirectoryIsEmptiedAndKept(t *testing.T) {
	h := newNode(t)
	h.moveBehindLink(nodestate.EtcdDataDir, "/disk")
	h.moveBehindLink(nodestate.PKIDir, "/keys")
	h.write("/disk/lost+found/1")
	wantIn(t, h.resetLeaves(nodestate.EtcdDataDir, nodestate.PKIDir, "/disk/lost+found/1"), "/disk, where /var/lib/etcd leads")
}

func TestALinkToASystemDirectoryIsRefused(t *testing.T) {
	h := newNode(t)
	h.must(os.Symlink("..", h.Path("/var/log/containers")))
	if _, err := h.reset(t.Context()); err == nil || !strings.Contains(err.Error(), "remove that link") || len(h.calls) > 0 {
		t.Errorf("got %v after %q", err, h.calls)
	}
}

func TestPodsGoFromTheNodesOwnRuntime(t *testing.T) {
	h := newNode(t)
	settings := h.SettingsFile()
	settings.Dir = statefile.Dir{h.Path(nodestate.StateCopyDir)}
	h.must(settings.Write(nodestate.Settings{RuntimeSocket: "/run/own.sock"}))
	own := &fakeRuntime{running: map[string]bool{"web": true, "kubelet": true, "stuck": true, "foreign": true}}
	other := &fakeRuntime{running: map[string]bool{"web": true}}
	h.serve("/run/own.sock", own)
	h.serve(containerdSocket, other)
	wantIn(t, h.resetLeaves("/run/own.sock", containerdSocket), "(3 seen)", "pod /stuck")
	if !slices.Equal(own.left(), []string{"foreign", "stuck"}) || len(other.left()) != 1 {
		t.Errorf("left %q, and in the other runtime %q", own.left(), other.left())
	}
}

func TestWithTheRuntimeDownPodsAreKilled(t *testing.T) {
	h := newNode(t)
	h.write(containerdSocket, nodestate.KubeletRoot+"/pods/ab-cd/etc-hosts", nodestate.KubeletRoot+"/pods/ef/etc-hosts")
	// No real process has a pid this high.
	const base = 1 << 23
	cgroups := map[int]string{
		base + 1: "/systemd/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podab_cd.slice/cri-containerd-1.scope",
		base + 2: "/memory/kubepods/besteffort/podef/1",
		base + 3: "/memory/" + nodestate.KubeletCgroup,
		base + 4: "/memory/kubepods/podof-another-kubelet/1",
		0:        "/pids/" + nodestate.KubeletCgroup,
	}
	procs := func(pid int) string { return linux.CgroupRoot + cgroups[pid] + "/cgroup.procs" }
	for pid := range cgroups {
		h.write(procs(pid))
		h.must(os.WriteFile(h.Path(procs(pid)), []byte(strconv.Itoa(pid)+"\n"), 0))
	}
	h.kill = func(pid int) error { return os.Remove(h.Path(procs(pid))) }
	wantIn(t, h.resetLeaves(containerdSocket, procs(base+4), procs(0)), "did not remove its pods")
}

func TestRemovalScriptTouchesOnlyKubernetesChains(t *testing.T) {
	const saved = `*raw
:PREROUTING ACCEPT [0:0]
COMMIT
*nat
:PREROUTING ACCEPT [0:0]
:DOCKER - [0:0]
:KUBE-SERVICES - [0:0]
:KUBE-SVC-A - [0:0]
-A PREROUTING -m comment --comment "kubernetes service portals" -j KUBE-SERVICES
-A PREROUTING -m comment --comment "not -j KUBE-SERVICES" -j DOCKER
-A KUBE-SERVICES -d 10.96.0.1/32 -j KUBE-SVC-A
COMMIT
`
	const want = `*nat
:KUBE-SERVICES - [0:0]
:KUBE-SVC-A - [0:0]
-D PREROUTING -m comment --comment "kubernetes service portals" -j KUBE-SERVICES
-X KUBE-SERVICES
-X KUBE-SVC-A
COMMIT
`
	if got := removalScript(saved); got != want {
		t.Errorf("got:\n%s", got)
	}
}
