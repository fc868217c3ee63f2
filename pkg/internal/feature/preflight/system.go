package preflight

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const (
	// recommendedMemory is what a 2 GB machine reports.
	recommendedMemory = 1700 << 20
	// earliestYear is the year before which a clock is taken as never set.
	earliestYear = 2025
)

// checkConfig validates the cluster's config, and reports each line of the error as a failure.
func (in *inspection) checkConfig(_ context.Context, f *findings) {
	if err := in.cluster.Validate(); err != nil {
		for problem := range strings.SplitSeq(err.Error(), "\n") {
			f.fail(problem, "")
		}
	}
	f.okIfEmpty("Kubernetes " + in.cluster.KubernetesVersion)
}

// checkSystem checks for systemd, the kernel modules, and the programs that the kubelet and the pod network run.
func (in *inspection) checkSystem(ctx context.Context, f *findings) {
	if !in.exists("/run/systemd/system") {
		f.fail("systemd is not this host's init system", "use a host that boots with systemd")
	}
	if err := in.checkKernel(ctx); err != nil {
		f.fail(hint.Split(err))
	}
	for _, program := range []string{"mount", "umount"} {
		if _, err := in.findProgram(program); err != nil {
			f.fail(program+" is not installed, and the kubelet needs it for volumes", "install the mount or util-linux package")
		}
	}
	if _, err := in.findProgram("kubectl"); err != nil && in.role == ControlPlane {
		in.info.KubectlMissing = true
	}
	for _, pods := range parsePrefixes(in.cluster.Network.PodCIDRs) {
		program := "iptables"
		if pods.Addr().Is6() {
			program = "ip6tables"
		}
		if _, err := in.findProgram(program); err == nil || in.cluster.PodNetwork.Disabled {
			continue
		}
		if in.info.IPTablesMissing = in.canInstallPackages(); !in.info.IPTablesMissing {
			f.warn(program+" is not installed: pods cannot reach beyond the cluster, and host ports do not work", "install the iptables package")
		}
	}
	if in.info.IPTablesMissing {
		f.okIfEmpty("systemd and kernel modules are there, and bootlet will install iptables")
	}
	f.okIfEmpty("systemd, kernel modules and programs are there")
}

// checkCgroups detects the cgroup version, and checks for the controllers that the kubelet needs.
func (in *inspection) checkCgroups(_ context.Context, f *findings) {
	const root = "/sys/fs/cgroup"
	version, have := "cgroup v2", strings.Fields(in.readFile(root+"/cgroup.controllers"))
	in.info.CgroupV1 = !in.exists(root + "/cgroup.controllers")
	if in.info.CgroupV1 {
		version, have = "cgroup v1", in.listDir(root)
	}
	for _, controller := range []string{"cpu", "cpuset", "memory", "pids"} {
		if !slices.Contains(have, controller) {
			f.fail(fmt.Sprintf("%s lacks the %s controller", version, controller),
				fmt.Sprintf("add cgroup_enable=%s to the kernel's command line and reboot; in a container, have it delegated", controller))
		}
	}
	if in.info.CgroupV1 && in.kubelet.FailCgroupV1 {
		f.fail("this host has cgroup v1, which kubelet.config.failCgroupV1 refuses",
			"remove that setting, or boot with systemd.unified_cgroup_hierarchy=1")
	}
	f.okIfEmpty(version)
}

// checkMemory warns if a control-plane host has less than 2 GB of memory.
func (in *inspection) checkMemory(_ context.Context, f *findings) {
	memory, _ := readProc(in.machine, procfs.FS.Meminfo)
	if memory.MemTotalBytes == nil {
		f.warn("/proc/meminfo does not say how much memory there is", "check that /proc is mounted")
		return
	}
	total := *memory.MemTotalBytes
	in.info.Memory = total
	if in.role == ControlPlane && total < recommendedMemory {
		f.warn(ui.Size(total)+" leaves little beside the control plane", "give the host 2 GiB or more")
	}
	f.okIfEmpty(ui.Size(total))
}

// checkSwap fails if swap is on, or will be after a reboot, and the kubelet's config refuses swap.
func (in *inspection) checkSwap(_ context.Context, f *findings) {
	const fix = "remove that setting, or run swapoff -a and take swap out of /etc/fstab"
	swaps, _ := readProc(in.machine, procfs.FS.Swaps) // a kernel without swap has no such file
	on := len(swaps) > 0
	atBoot := slices.ContainsFunc(strings.Split(in.readFile("/etc/fstab"), "\n"), func(line string) bool {
		fields := strings.Fields(line)
		return len(fields) > 2 && !strings.HasPrefix(fields[0], "#") && fields[2] == "swap" && !strings.Contains(line, "noauto")
	})
	switch {
	case on && in.kubelet.FailSwapOn:
		f.fail("swap is on, which kubelet.config.failSwapOn refuses", fix)
	case atBoot && in.kubelet.FailSwapOn:
		f.fail("/etc/fstab turns swap on at the next boot, and then kubelet.config.failSwapOn stops the kubelet", fix)
	case on:
		f.okIfEmpty("on; the kubelet accepts that")
	case atBoot:
		f.okIfEmpty("off until the next boot; the kubelet accepts both")
	default:
		f.okIfEmpty("off")
	}
}

// checkName warns if the node would be called localhost.
func (in *inspection) checkName(_ context.Context, f *findings) {
	name := in.cluster.Node.Name
	if first, _, _ := strings.Cut(name, "."); first == "localhost" {
		f.warn("the node would be called "+name+", as would any other host without a name", "set a host name, or pass --node-name")
	}
	f.okIfEmpty("the node is called " + name)
}

// checkClock checks that the host's clock is set, and that the cluster's CA is valid at that time.
func (in *inspection) checkClock(_ context.Context, f *findings) {
	const fix = "set the clock, for example with timedatectl set-ntp true"
	now := in.now()
	reads := "this host's clock reads " + ui.Time(now)
	if block, _ := pem.Decode(in.ca); block != nil {
		switch ca, err := x509.ParseCertificate(block.Bytes); {
		case err != nil:
			f.fail("the cluster's CA cannot be read: "+err.Error(), "render into an empty asset directory")
		case now.Before(ca.NotBefore):
			f.fail(reads+", but the cluster's CA is valid only from "+ui.Time(ca.NotBefore), fix+", here or where the assets were rendered")
		case now.After(ca.NotAfter):
			f.fail(reads+", but the cluster's CA expired at "+ui.Time(ca.NotAfter), fix+"; if it is right, render into an empty asset directory")
		}
	}
	if now.Year() < earliestYear {
		f.warn(reads+": downloads fail, and certificates made now expire once it is set", fix)
	}
	f.okIfEmpty(ui.Time(now))
}

// parsePrefixes parses CIDRs. It skips invalid ones, which checkConfig reports.
func parsePrefixes(texts []string) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range texts {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
