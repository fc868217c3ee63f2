package diagnose

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
)

func hour(n time.Duration) time.Time {
	return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC).Add(n * time.Hour)
}

func healthyKubelet() report.Kubelet {
	return report.Kubelet{Seat: report.ByPod, Pod: "kubelet-x", Serving: true, Proven: true, FallbackReady: true}
}

func nodeObject(name string, ready corev1.ConditionStatus, says report.Node) corev1.Node {
	annotation, _ := json.Marshal(says) // a report always marshals
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{}, Annotations: map[string]string{names.StatusAnnotation: string(annotation)},
		},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, Message: "so says its condition"}},
		},
	}
}

// healthy is a cluster of one node, seen from that node.
func healthy() Observations {
	own := report.Node{Kubelet: healthyKubelet()}
	for _, name := range names.ControlPlane() {
		own.Checkpoints = append(own.Checkpoints, report.Checkpoint{Name: name, Revision: "abc", ServedBy: report.ByPod, Settled: true})
	}
	f := Observations{
		Cluster: status.Observation{
			Now: hour(0), Nodes: []corev1.Node{nodeObject("cp", corev1.ConditionTrue, own)},
			Local: &status.LocalNode{Name: "cp", AgentRuns: true, HoldsCA: true, Report: own, Addresses: []string{"10.0.0.1"}},
		},
		Host: &Host{
			Setup: Setup{Name: "cp", RuntimeSocket: "/run/crio/crio.sock", Phase: nodestate.Finished, ControlPlane: true, RunsEtcd: true},
			Files: Files{Certificates: []Certificate{{"/ca.crt", hour(-1), hour(9), true}, {"/leaf.crt", hour(-1), hour(1), false}}},
			Disks: []Disk{{Path: "/var", Free: 1 << 30}}, Containers: map[string]Container{},
			Servers: []Server{{Address: "127.0.0.1:6443", Own: true}},
			Units:   map[string]string{nodestate.AgentUnit: "active", nodestate.KubeletUnit: "active", nodestate.ProxyUnit: "active"},
		},
	}
	f.Cluster.Nodes[0].Labels[names.ControlPlaneLabel] = ""
	for _, name := range append(names.ControlPlane(), names.Kubelet, names.Controller) {
		f.Cluster.DaemonSets = append(f.Cluster.DaemonSets, appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     appsv1.DaemonSetStatus{DesiredNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberReady: 1},
		})
	}
	return f
}

// A fault changes the facts, with all that follows from it.
type fault func(*Observations)

func both(faults ...fault) fault {
	return func(f *Observations) {
		for _, apply := range faults {
			apply(f)
		}
	}
}

func onHost(change func(*Host)) fault {
	return func(f *Observations) {
		if f.Host != nil {
			change(f.Host)
		}
	}
}

func onLocal(change func(*status.LocalNode)) fault {
	return func(f *Observations) {
		if f.Cluster.Local != nil {
			change(f.Cluster.Local)
		}
	}
}

func offNode(f *Observations) { f.Host, f.Cluster.Local = nil, nil }

func noAPI(f *Observations) {
	f.Cluster = status.Observation{Now: f.Cluster.Now, Local: f.Cluster.Local, APIErr: errors.New("connection refused")}
}

func apiDown(f *Observations) {
	both(noAPI, onHost(func(h *Host) {
		for i := range h.Servers {
			h.Servers[i].Err = errors.New("connection refused")
		}
	}))(f)
}

func etcdExits(code int) fault {
	return both(apiDown, onHost(func(h *Host) {
		h.Etcd.Err = errors.New("refused")
		h.Containers[etcdName] = Container{ID: "e", Exited: true, ExitCode: code, LastLine: "walpb: crc mismatch"}
	}))
}

func etcdSays(reason string) fault {
	return both(apiDown, onHost(func(h *Host) { h.Etcd.Reason = reason }))
}

func worker(f *Observations) {
	onHost(func(h *Host) {
		h.ControlPlane, h.RunsEtcd, h.Servers = false, false, []Server{{Address: "10.0.0.9:6443"}}
	})(f)
	f.Cluster.OwnNodeOnly, f.Cluster.DaemonSets = true, nil
}

func adopted(f *Observations) {
	both(onHost(func(h *Host) { h.Adopted = true }), onLocal(func(l *status.LocalNode) { l.Adopted = true }))(f)
}

func another(ready corev1.ConditionStatus, change func(*report.Node)) fault {
	return func(f *Observations) {
		says := report.Node{Kubelet: healthyKubelet()}
		change(&says)
		f.Cluster.Nodes = append(f.Cluster.Nodes, nodeObject(fmt.Sprint("w", len(f.Cluster.Nodes)), ready, says))
	}
}

func request(user, signer string, created time.Duration) fault {
	return func(f *Observations) {
		f.Requests = append(f.Requests, certificatesv1.CertificateSigningRequest{
			ObjectMeta: metav1.ObjectMeta{Name: "csr-1", CreationTimestamp: metav1.NewTime(hour(created))},
			Spec:       certificatesv1.CertificateSigningRequestSpec{Username: user, SignerName: signer},
		})
	}
}

func without(name string) fault {
	return func(f *Observations) {
		matches := func(set appsv1.DaemonSet) bool { return strings.Contains(set.Name, name) }
		f.Cluster.DaemonSets = slices.DeleteFunc(f.Cluster.DaemonSets, matches)
	}
}

type story struct {
	// codes are those of all the findings, in order, and says is somewhere in the text.
	name, codes, says string
	fault             fault
}

func stories() []story {
	const serving, client = certificatesv1.KubeletServingSignerName, certificatesv1.KubeAPIServerClientKubeletSignerName
	expired := onHost(func(h *Host) { h.Certificates[1].NotAfter = hour(-1) })
	dataLost := both(etcdExits(1), onHost(func(h *Host) { h.EtcdDataLost, h.NewestBackup = true, "/b/new.tar" }))
	onFallback := func(n *report.Node) { n.Kubelet.Seat = report.BySystem }
	idle := func(f *Observations) {
		f.Cluster.LeaderResults = map[string]report.LeaderResult{names.ControllerManager: {}}
	}
	emptied := both(without(""), func(f *Observations) { f.NoJoinConfigMap = true })
	noController := func(f *Observations) {
		if sets := f.Cluster.DaemonSets; len(sets) > 0 {
			sets[len(sets)-1].Status.NumberReady = 0
		}
	}
	return []story{
		{"healthy", "", "nothing wrong", both()},
		{"healthy, from afar", "", "nothing wrong", offNode},
		{"a healthy worker", "", "nothing wrong", worker},
		{"a blank host", "no-cluster", "bootlet up", both(offNode, noAPI, func(f *Observations) { f.NoKubeconfig = true })},
		{"no API, from afar", "api-unreachable", "on a control-plane node", both(offNode, noAPI)},
		{"a bad kubeconfig", "api-unreachable", "--kubeconfig", noAPI},
		{"up was killed", "up-unfinished", "same 'bootlet up'", both(etcdExits(1), onHost(func(h *Host) { h.Phase = nodestate.Pivoted }))},
		{"recover was killed", "recovery-unfinished", "same 'bootlet recover'", both(apiDown, onHost(func(h *Host) { h.Recovering = true }))},
		{"join was killed", "join-unfinished", "same 'bootlet join'",
			both(worker, apiDown, onHost(func(h *Host) { h.Phase, h.Joined = nodestate.Started, true }))},
		{"no settings", "settings-lost", "recover --backup FILE",
			both(etcdExits(1), onHost(func(h *Host) { h.SettingsErr = errors.New("damaged") }))},
		{"no agent", "units-stopped", "systemctl start bootlet.service", both(
			onHost(func(h *Host) { h.Units[nodestate.AgentUnit] = "inactive" }), onLocal(func(l *status.LocalNode) { l.AgentRuns = false }))},
		{"no proxy", "units-stopped", "bootlet-proxy", both(worker, noAPI, onHost(func(h *Host) { h.Units[nodestate.ProxyUnit] = "failed" }))},
		{"no systemd", "systemd-down", "daemon-reexec", onHost(func(h *Host) { h.SystemdErr = errors.New("silent") })},
		{"no runtime", "runtime-down", "systemctl restart crio", both(etcdExits(0),
			onHost(func(h *Host) { h.RuntimeErr, h.Units[nodestate.KubeletUnit] = errors.New("refused"), "activating" }))},
		{"a full disk", "disk-full", "/var has 1 MiB free", both(etcdExits(1), onHost(func(h *Host) { h.Disks[0].Free = 1 << 20 }))},
		{"a read-only disk", "disk-read-only", "dmesg", both(etcdExits(1), onHost(func(h *Host) { h.Disks[0].ReadOnly = true }))},
		{"a slow clock", "clock-behind", "not valid before 2030-01-01T11", both(apiDown, func(f *Observations) { f.Cluster.Now = hour(-2) })},
		{"a new address", "address-changed", "from 10.0.0.1 to 10.0.0.2",
			both(etcdExits(1), onLocal(func(l *status.LocalNode) { l.MovedTo = []string{"10.0.0.2"} }))},
		{"expired leaves", "certificates-expired", "bootlet certs renew --local", both(apiDown, expired)},
		{"an expired worker", "certificates-expired", "bootlet token create --node cp", both(worker, noAPI, expired)},
		{"expired under kubeadm", "certificates-expired", "kubeadm certs renew", both(adopted, apiDown, expired)},
		{"an expired authority", "authority-expired", "rotate-ca", both(apiDown, func(f *Observations) { f.Cluster.Now = hour(10) })},
		{"a lost leaf", "certificates-lost", "renew --local", both(apiDown, onHost(func(h *Host) { h.LostLeaves = []string{"/a.crt"} }))},
		{"lost keys and data", "keys-lost", "--backup /b/new.tar", both(dataLost, onHost(func(h *Host) { h.LostKeys = []string{"/ca.key"} }))},
		{"lost data", "etcd-data-lost", "bootlet recover --backup /b/new.tar", dataLost},
		{"lost data beside others", "etcd-data-lost", "bootlet node remove cp",
			both(dataLost, onHost(func(h *Host) { h.Servers = append(h.Servers, Server{}) }))},
		{"etcd began afresh", "cluster-empty", "recover --backup", emptied},
		{"someone else's cluster", "cluster-empty", "bootlet adopt", both(offNode, emptied)},
		{"no etcd manifest", "etcd-manifest-lost", "etcd.yaml", both(etcdExits(0), onHost(func(h *Host) { h.EtcdManifestLost = true }))},
		{"etcd crashes", "etcd-crashing", "crc mismatch", etcdExits(2)},
		{"etcd is not back from a power cut", "etcd-down", "a minute", etcdExits(exitUnknown)},
		{"no quorum", "etcd-no-quorum", "--quorum-lost", etcdSays("RAFT NO LEADER")},
		{"no quorum under kubeadm", "etcd-no-quorum", "kubeadm", both(adopted, etcdSays("RAFT NO LEADER"))},
		{"etcd is full", "etcd-no-space", "the agent makes room", etcdSays("ALARM NOSPACE")},
		{"no API", "api-down", "though etcd is healthy", apiDown},
		{"no API and no checkpoint", "api-down", "no checkpoint",
			both(apiDown, onHost(func(h *Host) { h.LostCheckpoints = names.ControlPlane() }))},
		{"a worker alone", "servers-unreachable", "recover --server", both(worker, apiDown)},
		{"a deleted DaemonSet", "daemonsets-deleted", "has no kube-apiserver", both(without(names.APIServer), onLocal(func(l *status.LocalNode) {
			l.Report.Checkpoints[0] = report.Checkpoint{Name: names.APIServer, Revision: "abc", ServedBy: report.ByCheckpoint}
		}))},
		{"a pod that fails", "pods-failing", "keeper runs from its checkpoint", another(corev1.ConditionTrue, func(n *report.Node) {
			n.Checkpoints = []report.Checkpoint{{Name: "keeper", Revision: "abc", ServedBy: report.ByCheckpoint}}
		})},
		{"lost checkpoints", "checkpoints-lost", "bootlet recover", onHost(func(h *Host) { h.LostCheckpoints = []string{names.Scheduler} })},
		{"an idle leader", "leader-idle", "bootlet recover", both(idle, noController, request("system:node:a", serving, -1))},
		{"no controller", "controller-down", "0 of 1", both(noController, request("system:node:a", serving, -1))},
		{"a node is away", "nodes-not-ready", "w1: so says its condition", another(corev1.ConditionUnknown, onFallback)},
		{"a node expired while away", "certificates-expired", "token create --node w1", another(corev1.ConditionUnknown, func(n *report.Node) {
			n.Certificates = []report.Certificate{{Path: "/kubelet.pem", NotAfter: hour(-1)}}
		})},
		{"a fallback", "kubelet-fallback", "kubelet rollback", another(corev1.ConditionTrue, onFallback)},
		{"a quarantine", "kubelet-quarantined", "kubelet retry", another(corev1.ConditionTrue, func(n *report.Node) {
			n.Kubelet.Seat, n.Kubelet.Quarantined = report.BySystem, []string{"kubelet-y"}
		})},
		{"a failed rollout", "rollout-failed", "w1: it exited", both(another(corev1.ConditionTrue, onFallback), func(f *Observations) {
			f.Cluster.Nodes[len(f.Cluster.Nodes)-1].Annotations[names.RolloutAnnotation] = `{"change":"c","failure":"it\n\texited"}`
		})},
		{"a trial", "unsettled", "is on trial", onLocal(func(l *status.LocalNode) { l.Report.Kubelet.Proven = false })},
		{"pending requests", "joins-pending requests-pending", "node approve",
			both(request("system:bootstrap:abcdef", client, -1), request("system:node:a", serving, -1))},
		{"requests that are new, replaced or others'", "", "",
			both(request("system:node:a", serving, -1), request("system:node:a", serving, 0), request("bob", "x.io/y", -1))},
		{"a failed Operation", "operation-failed", "no such image", func(f *Observations) {
			f.Operations = make([]Operation, 2)
			f.Operations[1].Status.Phase, f.Operations[1].Status.Message = "Failed", "no such image"
		}},
		{"two faults", "nodes-not-ready backups-overdue", "backup save", both(another(corev1.ConditionFalse, onFallback),
			onLocal(func(l *status.LocalNode) { l.Report.Backups = &report.Backups{OverdueAfter: hour(-1)} }))},
	}
}

func textOf(t *testing.T, r Report) string {
	t.Helper()
	var text strings.Builder
	if err := r.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func codesOf(r Report) string {
	var codes []string
	for _, finding := range r.Findings {
		codes = append(codes, finding.Code)
	}
	return strings.Join(codes, " ")
}

func TestExamine(t *testing.T) {
	for _, s := range stories() {
		observed := healthy()
		s.fault(&observed)
		got := Examine(observed)
		if text := textOf(t, got); codesOf(got) != s.codes || !strings.Contains(text, s.says) {
			t.Errorf("%s: want %q saying %q, got %q:\n%s", s.name, s.codes, s.says, codesOf(got), text)
		}
	}
}

func TestAHundredNodesShareOneFinding(t *testing.T) {
	observed := healthy()
	for range 100 {
		another(corev1.ConditionUnknown, func(*report.Node) {})(&observed)
	}
	if text := textOf(t, Examine(observed)); strings.Count(text, "\n") > 10 || !strings.Contains(text, "w1, w2, w3 and 97 more") {
		t.Error(text)
	}
}

func TestAnyMixOfFaults(t *testing.T) {
	random, all := rand.New(rand.NewPCG(6, 20)), stories()
	for range 300 {
		observed := healthy()
		var mix []string
		for range 1 + random.IntN(4) {
			s := all[random.IntN(len(all))]
			s.fault(&observed)
			mix = append(mix, s.name)
		}
		got := Examine(observed)
		text := textOf(t, got)
		fail := func(why string) { t.Fatalf("%s, with %q:\n%s", why, mix, text) }
		if got.Healthy != (got.Err() == nil) || got.Healthy && !status.Evaluate(observed.Cluster).Healthy {
			fail("it finds nothing where status does")
		}
		for _, finding := range got.Findings {
			if finding.Problem == "" || finding.Fix == "" || len(finding.Evidence) > maxEvidenceLines {
				fail("a finding is out of shape")
			}
		}
		codes := strings.Fields(codesOf(got))
		has := func(any ...string) bool {
			return slices.ContainsFunc(any, func(code string) bool { return slices.Contains(codes, code) })
		}
		if has("runtime-down", "disk-full", "clock-behind", "address-changed", "keys-lost") &&
			has("etcd-crashing", "etcd-down", "etcd-no-quorum", "api-down", "api-unreachable") {
			fail("a consequence stands beside its cause")
		}
		if h := observed.Host; h != nil && h.Adopted && has("etcd-no-quorum", "etcd-crashing", "api-down") &&
			strings.Contains(text, "recover --") {
			fail("it would restore what is kubeadm's")
		}
		if observed.Cluster.APIErr != nil && has("daemonsets-deleted", "cluster-empty", "nodes-not-ready") {
			fail("it takes unknown for missing")
		}
	}
}
