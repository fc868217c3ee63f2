//go:build e2e

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// TestLab checks the behaviour of the lab that every other scenario relies on.
func TestLab(t *testing.T) {
	a, b := framework.NewNode(t, framework.WithoutImages), framework.NewNode(t, framework.WithoutImages, framework.IPv6Only)

	a.Subtest(t, "a node boots with nothing failed", func(t *testing.T) {
		a.Sh(t, "systemctl is-system-running --wait; systemctl is-active dbus systemd-logind containerd")
	})

	a.Subtest(t, "streams and exit status pass through", func(t *testing.T) {
		r := a.Exec(t.Context(), "in", "cat; echo err >&2; exit 7")
		if r.Stdout != "in" || r.Stderr != "err" || r.ExitCode != 7 {
			t.Fatal(r)
		}
	})

	a.Subtest(t, "the machine's kernel settings are read-only", func(t *testing.T) {
		for _, path := range []string{"/proc/sys/vm/swappiness", "/proc/sys/kernel/core_pattern", "/proc/irq", "/sys/kernel"} {
			if options := a.Sh(t, "findmnt -no OPTIONS -T "+path+" | tail -1"); !strings.HasPrefix(options, "ro,") {
				t.Errorf("%s is mounted %s", path, options)
			}
		}
		if kind := a.Sh(t, "stat -fc %T /proc/sys/kernel/panic"); kind != "tmpfs" {
			t.Errorf("the kubelet's kernel.panic is on %s, not on tmpfs", kind)
		}
	})

	a.Subtest(t, "images come from the mirror while it is up", func(t *testing.T) {
		a.Sh(t, "crictl pull registry.k8s.io/pause:3.10.1")
		a.StopServices(t, lab.Registry)
		if r := a.Run(t, "crictl pull "+lab.BusyboxImage); !strings.Contains(r.Stderr, "connection refused") {
			t.Fatal(r)
		}
		a.StartServices(t, lab.Registry)
		b.Sh(t, "crictl pull "+lab.BusyboxImage)
	})

	a.Subtest(t, "nodes reach each other unless partitioned", func(t *testing.T) {
		ping := fmt.Sprintf("busybox ping -c1 -W1 %s", b.IP())
		download := `curl -fsS -m2 "$BOOTLET_RELEASE_URL/"`
		a.WaitFor(t, "the other node to answer", ping)
		a.Sh(t, download)
		a.Partition(t)
		for _, script := range []string{ping, download} {
			if r := a.Run(t, script); r.ExitCode == 0 {
				t.Errorf("got through the partition: %s", r)
			}
		}
		a.Heal(t)
		a.WaitFor(t, "the network to heal", ping+"; "+download)
	})

	a.Subtest(t, "a power cut loses only what is unsynced", func(t *testing.T) {
		a.Write(t, "/root/synced", "kept", 0o600)
		a.Sh(t, "echo lost >/root/unsynced")
		a.CutPower(t)
		a.Boot(t)
		if got := a.Sh(t, "cat /root/*synced"); got != "kept" {
			t.Fatalf("the files hold %q", got)
		}
	})

	a.Subtest(t, "a node that reboots comes back", func(t *testing.T) {
		before := a.Sh(t, "echo kept >/root/rebooted; cat /proc/sys/kernel/random/boot_id")
		a.Sh(t, "systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
		a.WaitFor(t, "the next boot", `[ "$(cat /proc/sys/kernel/random/boot_id)" != `+before+` ]; crictl version`)
		a.Sh(t, "grep -q kept /root/rebooted")
	})

	t.Run("delete leaves nothing", func(t *testing.T) {
		namespace := a.Sh(t, "readlink /proc/1/ns/pid")
		if found := hostResources(a, namespace); len(found) != 3 {
			t.Fatalf("a running node shows only as %v", found)
		}
		framework.Must(t, a.Lab.Delete(t.Context(), a.Name))
		framework.Eventually(t, "the node's resources to go", func() error {
			if found := hostResources(a, namespace); len(found) > 0 {
				return fmt.Errorf("left: %v", found)
			}
			return nil
		})
		b.Sh(t, `curl -fsS "$BOOTLET_RELEASE_URL/"`)
	})
}

// hostResources finds one example of each kind of resource that a node holds on this machine.
func hostResources(n *framework.Node, pidNamespace string) map[string]string {
	found := map[string]string{}
	links, _ := filepath.Glob("/proc/[0-9]*/ns/pid")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == pidNamespace {
			found["process"] = link
		}
	}
	// A loop device stays attached for as long as any namespace has it mounted.
	devices, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
	for _, device := range devices {
		if file, _ := os.ReadFile(device); strings.Contains(string(file), "/"+n.Name+"/") {
			found["loop device"] = device
		}
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, n.MachineID) {
			found["cgroup"] = path
		}
		return nil
	})
	return found
}
