package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

const (
	modulesFile = "/etc/modules-load.d/bootlet.conf"
	// The name sorts after 99-sysctl.conf, where hardening guides turn forwarding off.
	sysctlFile = "/etc/sysctl.d/zz-bootlet.conf"

	bridgeFilter = "net/bridge/bridge-nf-call-iptables"
)

// SetKernel loads the modules and sets the sysctls that a node needs, now and at every boot.
// With sizeConntrack, it also sizes the table of connections.
func SetKernel(ctx context.Context, ipv6, sizeConntrack bool) error {
	return kernel{modprobe: modprobe(), sizeConntrack: sizeConntrack}.set(ctx, ipv6)
}

// CheckKernel returns an error if SetKernel would lack a module. It loads nothing.
func CheckKernel(ctx context.Context) error {
	return kernel{modprobe: modprobe("--dry-run")}.loadBridgeFilter(ctx)
}

// RemoveKernelFiles undoes SetKernel from the next boot on. The running values stay, since other programs may rely on them.
func RemoveKernelFiles() error {
	// The kubelet writes this one, to have time for a graceful shutdown.
	const logindFile = "/etc/systemd/logind.conf.d/99-kubelet.conf"
	return errors.Join(fsutil.Remove(modulesFile), fsutil.Remove(sysctlFile), fsutil.Remove(logindFile))
}

// kernel reads and changes the kernel's settings below a node's root.
type kernel struct {
	nodestate.Node
	modprobe      func(ctx context.Context, module string) error
	sizeConntrack bool
}

// sysctl is one kernel setting. Its key uses slashes, since interface names may hold dots.
type sysctl struct {
	key, value string
	// optional says that the kernel may refuse it.
	optional bool
}

// set loads the modules, sets the sysctls, and writes the files that do both at boot.
func (k kernel) set(ctx context.Context, ipv6 bool) error {
	modules, err := k.loadModules(ctx)
	if err != nil {
		return err
	}
	var lines []string
	settings := k.sysctls(ipv6)
	if k.sizeConntrack && (k.hasSysctl("net/netfilter/nf_conntrack_max") || k.modprobe(ctx, "nf_conntrack") == nil) {
		modules, settings = append(modules, "nf_conntrack"), append(settings, k.conntrackSysctls(runtime.NumCPU())...)
	}
	for _, setting := range settings {
		if k.read("/proc/sys/"+setting.key) != setting.value {
			err := os.WriteFile(k.Path("/proc/sys", setting.key), []byte(setting.value), 0o644)
			if err != nil && setting.optional {
				continue
			} else if err != nil {
				return fmt.Errorf("set %s to %s: %w", setting.key, setting.value, err)
			}
		}
		lines = append(lines, setting.key+" = "+setting.value)
	}
	return errors.Join(k.writeBootConfig(modulesFile, modules), k.writeBootConfig(sysctlFile, lines))
}

// loadBridgeFilter loads br_netfilter unless its sysctl exists. The module may be built in, and modprobe missing.
func (k kernel) loadBridgeFilter(ctx context.Context) error {
	if k.hasSysctl(bridgeFilter) {
		return nil
	}
	if err := k.modprobe(ctx, "br_netfilter"); err != nil && !k.hasSysctl(bridgeFilter) {
		return hint.Errorf("the kernel lacks br_netfilter, which Services need: %w", err).
			Fix("install the modules of the running kernel, or reboot if it was just upgraded")
	}
	return nil
}

// loadModules loads the modules that a node needs, and returns those to load at boot.
func (k kernel) loadModules(ctx context.Context) ([]string, error) {
	if err := k.loadBridgeFilter(ctx); err != nil {
		return nil, err
	}
	modules := []string{"br_netfilter"}
	// A runtime may use another snapshotter.
	if slices.Contains(strings.Fields(k.read("/proc/filesystems")), "overlay") || k.modprobe(ctx, "overlay") == nil {
		modules = append(modules, "overlay")
	}
	return modules, nil
}

// sysctls lists the settings in the order in which they must be made.
func (k kernel) sysctls(ipv6 bool) []sysctl {
	settings := []sysctl{{key: "net/ipv4/ip_forward", value: "1"}, {key: bridgeFilter, value: "1"}}
	// tcp_migrate_req saves the queued connections of an API server that leaves a shared port.
	for _, key := range []string{"net/bridge/bridge-nf-call-ip6tables", "net/ipv4/tcp_migrate_req"} {
		if k.hasSysctl(key) {
			settings = append(settings, sysctl{key: key, value: "1"})
		}
	}
	if !ipv6 {
		return settings
	}
	// Forwarding drops the routes learnt from router advertisements, unless accept_ra is 2.
	for _, device := range k.advertisedDevices() {
		settings = append(settings, sysctl{key: "net/ipv6/conf/" + device + "/accept_ra", value: "2"})
	}
	return append(settings, sysctl{key: "net/ipv6/conf/all/forwarding", value: "1"})
}

// advertisedDevices lists the devices whose default route the kernel has learnt from a router advertisement.
func (k kernel) advertisedDevices() []string {
	const learnt = 0x40000 | 0x10000 // RTF_ADDRCONF and RTF_DEFAULT
	var devices []string
	for line := range strings.Lines(k.read("/proc/net/ipv6_route")) {
		fields := strings.Fields(line)
		if len(fields) != 10 {
			continue
		}
		if flags, err := strconv.ParseUint(fields[8], 16, 32); err == nil && flags&learnt == learnt {
			devices = append(devices, fields[9])
		}
	}
	slices.Sort(devices)
	return slices.Compact(devices)
}

func (k kernel) hasSysctl(key string) bool { return k.read("/proc/sys/"+key) != "" }

func (k kernel) read(path string) string {
	content, _ := os.ReadFile(k.Path(path)) // what cannot be read is not there
	return strings.TrimSpace(string(content))
}

// writeBootConfig writes a configuration file that is read at boot.
func (k kernel) writeBootConfig(path string, lines []string) error {
	content := signature + "\n" + strings.Join(lines, "\n") + "\n"
	return fsutil.WriteFile(k.Path(path), []byte(content), 0o644)
}

// modprobe returns a function that runs modprobe with these flags.
func modprobe(flags ...string) func(ctx context.Context, module string) error {
	return func(ctx context.Context, module string) error {
		path, err := FindProgram("modprobe")
		if err != nil {
			return err
		}
		_, err = linux.Run(exec.CommandContext(ctx, path, slices.Concat(flags, []string{module})...))
		return err
	}
}
