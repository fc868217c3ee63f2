//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

const (
	// listAddedFiles prints what bootlet adds to a bare host beside a node's own files. It prints nothing on a host that is bare again.
	listAddedFiles = `ls -d /usr/local/bin/{ctr,kubectl} /usr/sbin/iptables /{var/lib,run}/containerd ` +
		`/etc/systemd/system/containerd.service ` +
		`2>/dev/null || true; pgrep -l containerd || true`
	getContainerd = "crictl version | awk '/RuntimeVersion/ { print $2 }' | cut -d+ -f1"
	// The lab has these two versions of containerd. Its default Kubernetes takes the first.
	oldContainerd, newContainerd = "2.2.10", "2.3.8"
)

func bare(o *lab.Options) { o.Bare = true }

func newBareNode(t *testing.T, options ...framework.NodeOption) *framework.Node {
	t.Helper()
	n := framework.NewNode(t, append(options, bare)...)
	n.ExpectOutput(t, listAddedFiles, "")
	return n
}

func expectBareAgain(t *testing.T, n *framework.Node) {
	t.Helper()
	t.Log(n.Sh(t, "bootlet reset --yes 2>&1"))
	n.ExpectOutput(t, listAddedFiles+"; "+framework.ListInstalledFiles, "")
}

func TestBareHosts(t *testing.T) {
	cp, worker := newBareNode(t), newBareNode(t)
	f := framework.FleetOf(cp, worker)
	cp.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)

	f.Step(t, "the plan lists what is missing, and changes nothing", func(t *testing.T) {
		cp.Sh(t, `bootlet up --dry-run >plan; grep "install containerd `+oldContainerd+`" plan; grep "package iptables" plan; `+
			`grep "install kubectl" plan; grep "open in any firewall: TCP 2379, 2380, 6443, 10250, 10271 and UDP 10272" plan`)
		cp.ExpectRefusal(t, "bootlet up --disable container-runtime", "no container runtime listens")
		cp.ExpectOutput(t, listAddedFiles, "")
	})

	f.Step(t, "a file with another checksum is not installed", func(t *testing.T) {
		cp.ExpectFailure(t, "{ cat cluster.yaml; echo 'containerRuntime: {checksums: ["+strings.Repeat("a", 64)+"]}'; } >pinned.yaml; "+
			"bootlet up --config pinned.yaml", "is not in containerRuntime.checksums")
		cp.Sh(t, "! pgrep containerd")
		expectBareAgain(t, cp)
	})

	f.Step(t, "up and join need only the binary, and print JSON", func(t *testing.T) {
		var up, join struct {
			Node, Server          string
			Changed               bool
			HostChanges, Warnings []string
		}
		framework.Must(t, json.Unmarshal([]byte(cp.Sh(t, "bootlet up --config cluster.yaml -o json")), &up))
		framework.Must(t, json.Unmarshal([]byte(worker.Sh(t, cp.JoinCommand(t)+" -o json")), &join))
		if up.Node != cp.Name || !up.Changed || up.Server != "https://"+cp.IP().String()+":6443" || join.Node != worker.Name || !join.Changed {
			t.Errorf("up printed %+v, and join %+v", up, join)
		}
		t.Log(up.Warnings, join.Warnings)
		cp.Sh(t, `bootlet up -o json | grep '"changed": false'`)
		worker.Sh(t, "iptables -t nat -S BOOTLET-MASQUERADE | grep -- '-j MASQUERADE'; ! command -v kubectl")
		cp.Sh(t, framework.RunWebPod("a", cp)+"; "+framework.RunWebPod("b", worker))
		cp.WaitForPodTraffic(t, "a", "b")
	})

	f.Step(t, "it all starts again after a power cut", func(t *testing.T) {
		cp.ExpectSurvivesPowerCut(t)
		cp.WaitForPodTraffic(t, "a", "b")
	})

	f.Step(t, "recover needs only the binary", func(t *testing.T) {
		cp.Sh(t, "bootlet backup save /root/backup.tar")
		expectBareAgain(t, worker)
		cp.CopyTo(t, worker, "/root/backup.tar")
		expectBareAgain(t, cp)
		worker.Sh(t, "bootlet recover --yes --backup /root/backup.tar --node-name "+cp.Name+" | grep 'install containerd' >/dev/null")
		worker.Sh(t, "kubectl get pod a")
		expectBareAgain(t, worker)
	})
}

func TestBareHostsFromABundle(t *testing.T) {
	cp, worker := newBareNode(t), newBareNode(t)
	const create = "bootlet bundle create --mirror http://registry.lab.test:5000 --image " + lab.BusyboxImage
	cp.Sh(t, create+" /root/all.tar --addons metrics-server,local-storage; "+create+" /root/least.tar --disable container-runtime")
	cp.CopyTo(t, worker, "/root/all.tar")
	cp.StopServices(t, lab.Services()...)

	cp.ExpectRefusal(t, "bootlet up --bundle least.tar --addons local-storage", "holds no container runtime", "local-path-provisioner")
	cp.Sh(t, "bootlet up --bundle all.tar --addons metrics-server,local-storage | grep 'iptables could not be installed' >/dev/null")
	worker.Sh(t, cp.JoinCommand(t)+" --bundle all.tar")
	cp.Sh(t, framework.RunWebPod("a", cp)+"; "+framework.RunWebPod("b", worker))
	cp.WaitForPodTraffic(t, "a", "b")
	cp.WaitForOutput(t, "both nodes' metrics", "kubectl top nodes --no-headers | grep -vc unknown", "2")
	cp.Sh(t, "kubectl -n bootlet-local-storage rollout status deploy/local-path-provisioner")
	worker.Sh(t, "ctr -n k8s.io images list -q | grep kube-network-policies")
}

func TestMirrorsAndProxy(t *testing.T) {
	cp, worker := newBareNode(t), newBareNode(t)
	const password = `s3cret "quoted" $HOME #`
	registry, files := cp.ForwardTo(lab.RegistryPort), cp.ForwardTo(lab.FilesPort)
	var wanted atomic.Pointer[string]
	wanted.Store(new(password))
	mirror := func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "puller" || given != *wanted.Load() {
			w.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		registry.ServeHTTP(w, r)
	}
	// These two names resolve nowhere, so only the proxy reaches them.
	proxy := cp.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("node:pr0xy-s3cret")):
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Host == "mirror.test":
			mirror(w, r)
		default:
			files.ServeHTTP(w, r)
		}
	}))
	settings := func(password string) string {
		return framework.Fixture(t, "quick-trials.yaml") + fmt.Sprintf(`
releaseURL: http://sites.test/release
containerRuntime: {containerdReleaseURL: "http://sites.test/containerd", runcReleaseURL: "http://sites.test/runc"}
proxy: {url: "http://node:pr0xy-s3cret@%s", noProxy: [registry.lab.test]}
registries:
  - {name: registry.k8s.io, mirrors: ["http://mirror.test"]}
  - {name: mirror.test, username: puller, password: %q}
`, proxy, password)
	}
	cp.Write(t, "/root/cluster.yaml", settings(password), 0o600)
	const forgetLab = "rm -r /etc/containerd/certs.d/registry.k8s.io; unset BOOTLET_{,CONTAINERD_,RUNC_}RELEASE_URL; "
	cp.Sh(t, forgetLab+"bootlet up --config cluster.yaml")
	worker.Sh(t, forgetLab+cp.JoinCommand(t))
	f := framework.FleetOf(cp, worker)

	f.Step(t, "a registry that the Cluster file does not name keeps its own hosts.toml", func(t *testing.T) {
		cp.Sh(t, framework.RunWebPod("a", cp)+"; "+framework.RunWebPod("b", worker))
		cp.WaitForPodTraffic(t, "a", "b")
	})

	f.Step(t, "a new password reaches every node, and no container restarts", func(t *testing.T) {
		f.ForbidDisruption(t)
		wanted.Store(new("n3w-s3cret"))
		const pull = "crictl pull registry.k8s.io/busybox:1"
		worker.Sh(t, "! "+pull)
		cp.Write(t, "/root/cluster.yaml", settings("n3w-s3cret"), 0o600)
		t.Log(cp.Sh(t, framework.OperationCommand("upgrade --config cluster.yaml")+" 2>&1 | tee upgrade.log"))
		cp.Sh(t, pull)
		worker.Sh(t, pull)
	})

	f.Step(t, "no password is in a log, in an object that is no Secret, or in a file that others can read", func(t *testing.T) {
		cp.Sh(t, "bootlet diagnose --archive diagnosis.tar.gz || true; kubectl get -A cm,nodes,operations,nodesteps,events -o yaml >objects")
		cp.ExpectOutput(t, "{ tar -xOf diagnosis.tar.gz; cat upgrade.log objects; } | grep -ac s3cret || true", "0")
		for _, n := range f.All() {
			n.ExpectOutput(t, "journalctl | grep -c s3cret || true", "0")
			n.ExpectOutput(t, "find /etc /opt/bootlet /var/lib/bootlet /run/bootlet -type f -size -2048k -perm /044 | "+
				"xargs grep -l s3cret || true", "")
		}
	})
}
