package preflight

import (
	"context"
	"encoding/json"
	"net/netip"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

func containerd1(options, cni string) *fakeRuntime {
	containerd := `{"defaultRuntimeName":"runc","runtimes":{"runc":{"options":` + options + `}}}`
	return &fakeRuntime{config: `{"containerd":` + containerd + `,"cni":` + cni + `}`}
}

func usedHost(h *fakeHost) {
	h.write(nodestate.CAFile, string(h.newCA(0)))
	h.write(nodestate.StaticPodDir+"/etcd.yaml", "")
	h.write(nodestate.EtcdDataDir+"/member/snap/db", "")
	h.listen("00000000:192B")
	h.route("10.244.0.0/24", "bootlet0")
}

func TestHostsThatSimplyWork(t *testing.T) {
	for name, test := range map[string]struct {
		host  func(*fakeHost)
		facts func(*HostInfo)
	}{
		"upper-case name":   {host: func(*fakeHost) {}},
		"swap on":           {host: func(h *fakeHost) { h.write("/proc/swaps", "Filename\n/swap file 1 0 -2\n") }},
		"swap in fstab":     {host: func(h *fakeHost) { h.write("/etc/fstab", "/swap none swap sw 0 0\n") }},
		"noexec /var":       {host: func(h *fakeHost) { h.volumes[nodestate.StateDir] = fsutil.Volume{Free: 1 << 30, NoExec: true} }},
		"a VPN's route":     {host: func(h *fakeHost) { h.route("10.0.0.0/8", "tun0") }},
		"no default route":  {host: func(h *fakeHost) { h.table = nil }},
		"a virtual address": {host: func(h *fakeHost) { h.cluster.Profile, h.cluster.VirtualIP = config.Standard, "192.0.2.100" }},
		"own static pod":    {host: func(h *fakeHost) { h.write(nodestate.StaticPodDir+"/kube-vip.yaml", "") }},
		"own cluster": {host: func(h *fakeHost) {
			usedHost(h)
			h.ca = []byte(strings.ReplaceAll(h.readFile(nodestate.CAFile), "\n", "\r\n"))
		}},
		"port on another address": {host: func(h *fakeHost) { h.listen("0A0200C0:2808") }},
		"external etcd on this host": {host: func(h *fakeHost) {
			h.cluster.Etcd.External = &config.ExternalEtcd{
				Endpoints: []string{"https://192.0.2.10:2379"}, CAFile: "/ca", CertFile: "/crt", KeyFile: "/key",
			}
			h.listen("00000000:094B")
			h.write(nodestate.EtcdDataDir+"/member/snap/db", "")
		}},
		"own pod network": {host: func(h *fakeHost) {
			h.cluster.PodNetwork.Disabled = true
			h.write(nodestate.CNIConfDir+"/05-cilium.conflist", "")
		}},
		"IPv6 only": {host: func(h *fakeHost) {
			address := netip.MustParseAddr("2001:db8::10")
			h.found, h.held, h.table = config.Host{Name: "six", IPv6: address}, []netip.Addr{address}, nil
			h.route("::/0", "eth0")
		}},
		"systemd-resolved": {func(h *fakeHost) {
			h.write("/etc/resolv.conf", "# nameserver 192.0.2.1\nnameserver 127.0.0.53\n")
			h.write("/run/systemd/resolve/resolv.conf", "nameserver fe80::1%eth0\n")
		}, func(f *HostInfo) { f.ResolvConf = "/run/systemd/resolve/resolv.conf" }},
		"cgroup v1": {func(h *fakeHost) {
			h.delete("/sys/fs/cgroup")
			for _, controller := range []string{"cpu", "cpuset", "memory", "pids"} {
				h.write("/sys/fs/cgroup/"+controller+"/tasks", "")
			}
		}, func(f *HostInfo) { f.CgroupV1 = true }},
		"cgroupfs driver": {
			func(h *fakeHost) { h.runtimes[containerdSocket].driver = new(runtimeapi.CgroupDriver_CGROUPFS) },
			func(f *HostInfo) { f.CgroupDriver = "cgroupfs" }},
		"containerd 1 with systemd": {host: func(h *fakeHost) { h.runtimes[containerdSocket] = containerd1(`{"SystemdCgroup":true}`, `{}`) }},
		"Debian's containerd 1": {
			func(h *fakeHost) { h.runtimes[containerdSocket] = containerd1(`null`, `{"binDir":"/usr/lib/cni"}`) },
			func(f *HostInfo) { f.CgroupDriver, f.CNIBinDir = "cgroupfs", "/usr/lib/cni" }},
		"several plugin directories": {
			func(h *fakeHost) { h.runtimes[containerdSocket].config = `{"cni":{"binDirs":["/a","/b"]}}` },
			func(f *HostInfo) { f.CNIBinDir = "/a" }},
		"Docker with cri-dockerd": {
			func(h *fakeHost) {
				h.runtimes = map[string]*fakeRuntime{containerdSocket: nil, "/run/cri-dockerd.sock": h.runtimes[containerdSocket]}
			},
			func(f *HostInfo) { f.RuntimeSocket = "/run/cri-dockerd.sock" }},
		"proxy": {
			func(h *fakeHost) {
				h.env = map[string]string{"https_proxy": "http://proxy:3128", "NO_PROXY": "192.0.2.0/24"}
			},
			func(f *HostInfo) { f.Proxy = []string{"HTTPS_PROXY=http://proxy:3128", "NO_PROXY=192.0.2.0/24"} }},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			test.host(h)
			want := HostInfo{
				RuntimeSocket: containerdSocket, CgroupDriver: "systemd", ResolvConf: "/etc/resolv.conf", CNIBinDir: nodestate.CNIBinDir,
				Memory: 4000000 << 10,
			}
			if test.facts != nil {
				test.facts(&want)
			}
			report, wantWarnings := h.report(), 0
			if want.CgroupDriver == cgroupfsDriver {
				wantWarnings = 1 // it works, and is advised against
			}
			if report.Err() != nil || len(report.Warnings()) != wantWarnings || !reflect.DeepEqual(report.HostInfo, want) {
				t.Errorf("error %v\nwarnings %q\nfacts %+v\nwant  %+v", report.Err(), report.Warnings(), report.HostInfo, want)
			}
		})
	}
}

func TestFindings(t *testing.T) {
	kubeletConfig := func(h *fakeHost, text string) { h.cluster.Kubelet.Config = json.RawMessage(text) }
	for level, hosts := range map[Level]map[string]func(*fakeHost){
		Failure: {
			"overlaps the Service range":     func(h *fakeHost) { h.cluster.Network.PodCIDRs = []string{"10.96.0.0/16"} },
			"smaller than one node's share":  func(h *fakeHost) { h.cluster.Network.PodCIDRs = []string{"10.244.0.0/25"} },
			"systemd is not":                 func(h *fakeHost) { h.delete("/run/systemd") },
			"no container runtime":           func(h *fakeHost) { h.runtimes = nil },
			"disabled_plugins":               func(h *fakeHost) { h.runtimes[containerdSocket] = nil },
			"nothing answers at /run/x.sock": func(h *fakeHost) { h.cluster.Node.RuntimeSocket = "/run/x.sock" },
			"pod networks from /elsewhere":   func(h *fakeHost) { h.runtimes[containerdSocket].config = `{"cni":{"confDir":"/elsewhere"}}` },
			"cgroup_enable=memory":           func(h *fakeHost) { h.write("/sys/fs/cgroup/cgroup.controllers", "cpuset cpu pids") },
			"turns swap on at the next boot": func(h *fakeHost) {
				h.write("/etc/fstab", "/swap none swap sw 0 0\n")
				kubeletConfig(h, `{"failSwapOn":true}`)
			},
			"/missing, which does not exist":         func(h *fakeHost) { kubeletConfig(h, `{"resolvConf":"/missing"}`) },
			"192.0.2.99; this host has [192.0.2.10]": func(h *fakeHost) { h.cluster.Node.Addresses = []string{"192.0.2.99"} },
			"ip link delete cni0":                    func(h *fakeHost) { h.route("10.244.0.0/24", "cni0") },
			"port 10250, for the kubelet, is held by k3s (pid 42)": func(h *fakeHost) {
				h.listen("0100007F:280A")
				h.write("/proc/42/comm", "k3s\n")
				h.write("/proc/42/fd/0", "")
				h.must(os.Symlink("socket:[77]", h.Path("/proc/42/fd/3")))
			},
			"12:00:00Z, but the cluster's CA is valid only from 2026-06-01T15:00:00Z": func(h *fakeHost) { h.ca = h.newCA(3 * time.Hour) },
			"another host answers": func(h *fakeHost) {
				h.cluster.Profile, h.cluster.VirtualIP = config.Standard, "192.0.2.100"
				h.ping = func(context.Context, netip.Addr) error { return nil }
			},
			"is on no link": func(h *fakeHost) {
				h.cluster.Profile, h.cluster.VirtualIP = config.Standard, "198.51.100.1"
				h.isOnLink = func(netip.Addr) bool { return false }
			},
			"CA expired":             func(h *fakeHost) { h.ca = h.newCA(-2 * 365 * 24 * time.Hour) },
			"has 10 MiB free":        func(h *fakeHost) { h.volumes[nodestate.EtcdDataDir] = fsutil.Volume{Free: 10 << 20} },
			"read-only filesystem":   func(h *fakeHost) { h.volumes[nodestate.KubernetesDir] = fsutil.Volume{ReadOnly: true} },
			"noexec filesystem":      func(h *fakeHost) { h.volumes[nodestate.InstallDir] = fsutil.Volume{Free: 1 << 30, NoExec: true} },
			"CNI plugins from":       func(h *fakeHost) { h.volumes[nodestate.CNIBinDir] = fsutil.Volume{ReadOnly: true} },
			"05-cilium.conflist":     func(h *fakeHost) { h.write(nodestate.CNIConfDir+"/05-cilium.conflist", "") },
			"another cluster's file": func(h *fakeHost) { h.write(nodestate.KubeletKubeconfig, "") },
		},
		Warning: {
			"table inet filter drops":                  func(h *fakeHost) { h.droppingTables = func() []string { return []string{"inet filter"} } },
			"may hide a host":                          func(h *fakeHost) { h.route("10.100.0.0/24", "eth1") },
			"CoreDNS will answer only for the cluster": func(h *fakeHost) { h.write("/etc/resolv.conf", "nameserver 127.0.0.1\n") },
			"which cgroup driver":                      func(h *fakeHost) { h.runtimes[containerdSocket].driver = nil },
			"called localhost":                         func(h *fakeHost) { h.found.Name = "localhost.localdomain" },
			"does not resolve":                         func(h *fakeHost) { h.cluster.Endpoint = "api.example.test" },
			"may evict pods": func(h *fakeHost) {
				h.volumes[nodestate.KubeletRoot] = fsutil.Volume{Free: 5 << 30, Size: 100 << 30}
			},
			"87-podman.conflist":      func(h *fakeHost) { h.write(nodestate.CNIConfDir+"/87-podman.conflist", "") },
			"976.6 MiB leaves little": func(h *fakeHost) { h.write("/proc/meminfo", "MemTotal: 1000000 kB\n") },
			"iptables is not installed": func(h *fakeHost) {
				h.findProgram = func(name string) (string, error) {
					if name == "iptables" {
						return "", exec.ErrNotFound
					}
					return name, nil
				}
			},
		},
	} {
		for want, spoil := range hosts {
			t.Run(want, func(t *testing.T) {
				h := newHost(t)
				spoil(h)
				report := h.report()
				got := slices.Concat(report.findingsAt(Failure), report.findingsAt(Warning))
				if len(got) != 1 || len(report.findingsAt(level)) != 1 || !strings.Contains(got[0], want) {
					t.Errorf("want just that %s; got failures %q and warnings %q", level, report.findingsAt(Failure), report.findingsAt(Warning))
				}
			})
		}
	}
}

func TestAnotherClusterIsReportedAllAtOnce(t *testing.T) {
	h := newHost(t)
	usedHost(h)
	h.ca = h.newCA(0)
	err := h.report().Err()
	for _, want := range []string{"port 6443", "bootlet0", nodestate.CAFile, "etcd.yaml", "another etcd", "bootlet reset"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestAMissingResolvConfIsNotGivenToTheKubelet(t *testing.T) {
	h := newHost(t)
	h.delete("/etc/resolv.conf")
	if report := h.report(); report.Err() != nil || report.HostInfo.ResolvConf != os.DevNull {
		t.Errorf("got %q, %v", report.HostInfo.ResolvConf, report.Err())
	}
}

func TestAProxysPasswordIsNeverShown(t *testing.T) {
	h := newHost(t)
	h.env["HTTPS_PROXY"] = "http://user:hunter2@proxy:3128"
	report := h.report()
	var shown strings.Builder
	h.must(report.WriteText(&shown))
	h.must(json.NewEncoder(&shown).Encode(report))
	if text := shown.String(); strings.Contains(text, "hunter2") || !strings.Contains(text, "add 192.0.2.10 to NO_PROXY") {
		t.Error(text)
	}
}

func TestWhichContainerdPinsImages(t *testing.T) {
	for version, want := range map[string]bool{
		"1.6.20~ds1": false, "1.6.33": true, "v1.7.8": false, "1.7.27-0ubuntu1": true, "2.2.10+unknown": true, "a build of one's own": true,
	} {
		if pinsImages(version) != want {
			t.Errorf("%s: want %t", version, want)
		}
	}
}
