package lab

import (
	"encoding/json"
	"os"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// writeSpec describes the node to runc.
func (n *Node) writeSpec(root string) error {
	caps := capabilities()
	spec, err := json.Marshal(specs.Spec{
		Version:  "1.0.2",
		Hostname: n.Name,
		Root:     &specs.Root{Path: root},
		Process: &specs.Process{
			Args:         []string{"/usr/local/sbin/lab-init"},
			Env:          []string{"PATH=" + nodePath, "container=lab"},
			Cwd:          "/",
			Capabilities: &specs.LinuxCapabilities{Bounding: caps, Effective: caps, Permitted: caps},
		},
		Mounts: []specs.Mount{
			mount("proc", "/proc", "nosuid,noexec,nodev"),
			mount("sysfs", "/sys", "nosuid,noexec,nodev,ro"),
			mount("cgroup", "/sys/fs/cgroup", "nosuid,noexec,nodev"),
			mount("tmpfs", "/dev", "nosuid,mode=755"),
			mount("devpts", "/dev/pts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
			mount("tmpfs", "/dev/shm", "nosuid,nodev,mode=1777"),
			mount("mqueue", "/dev/mqueue", "nosuid,noexec,nodev"),
			mount("tmpfs", "/run", "nosuid,nodev,mode=755"),
			{Type: "bind", Source: "/dev/null", Destination: "/dev/kmsg", Options: []string{"bind"}},
		},
		Linux: &specs.Linux{
			// A relative path keeps the node beneath the caller's cgroups and limits.
			CgroupsPath: n.cgroup(),
			// Privileged pods ask for every device, and a cgroup cannot grant more than it has.
			Resources: &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: true, Access: "rwm"}}},
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.MountNamespace}, {Type: specs.UTSNamespace},
				{Type: specs.IPCNamespace}, {Type: specs.CgroupNamespace}, {Type: specs.NetworkNamespace},
			},
			ReadonlyPaths: []string{"/proc/sysrq-trigger", "/proc/irq", "/proc/bus"},
		},
	})
	if err != nil {
		return err
	}
	return os.WriteFile(n.path("config.json"), spec, 0o600)
}

func mount(kind, destination, options string) specs.Mount {
	return specs.Mount{Type: kind, Source: kind, Destination: destination, Options: strings.Split(options, ",")}
}

// capabilities returns those that this process has, except the ones that change
// the machine's clock, power or kernel. SYS_RESOURCE is withheld too, so that
// nodes behave the same on machines that lack it.
func capabilities() []string {
	const byNumber = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
		NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE
		SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL
		SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`
	var caps []string
	for number, name := range strings.Fields(byNumber) {
		switch number {
		case unix.CAP_SYS_TIME, unix.CAP_SYS_BOOT, unix.CAP_SYS_MODULE, unix.CAP_SYS_RESOURCE:
			continue
		}
		if held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, uintptr(number), 0, 0, 0); err == nil && held == 1 {
			caps = append(caps, "CAP_"+name)
		}
	}
	return caps
}
