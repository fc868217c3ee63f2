package adopt

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
)

func TestCheckRequiredSettings(t *testing.T) {
	for _, c := range []struct{ flags, config, refused string }{
		{"", `{}`, ""},
		{"--root-dir=/data/kubelet", `{"staticPodPath":"/pods","healthzBindAddress":"0.0.0.0","containerRuntimeEndpoint":""}`, ""},
		{"--healthz-port 10248", `{"healthzPort":1}`, ""},
		{"", `{"healthzPort":0}`, "healthzPort is 0"},
		{"--healthz_port=9", `{"healthzPort":10248}`, "healthzPort is 9"},
		{"", `{"healthzBindAddress":"::1"}`, "healthzBindAddress is ::1"},
		{"--kubeconfig=/var/lib/kubelet/kubeconfig", `{}`, "--kubeconfig is /var/lib/kubelet/kubeconfig"},
		{"--lock-file=/run/lock", `{}`, "--lock-file"},
		{"", `{"containerRuntimeEndpoint":"tcp://localhost:1"}`, "containerRuntimeEndpoint is tcp:"},
	} {
		flags := strings.Fields("--kubeconfig=" + nodestate.KubeletKubeconfig + " " + c.flags)
		err := checkRequiredSettings(nodestate.HostKubelet{Flags: flags, Config: []byte(c.config)})
		if (err == nil) != (c.refused == "") || !strings.Contains(fmt.Sprint(err), c.refused) {
			t.Errorf("%s %s: want %q, got %v", c.flags, c.config, c.refused, err)
		}
	}
}

func TestDriftNamesWhatDiffersAndShowsNoValue(t *testing.T) {
	running := map[string]string{"INVOCATION_ID": "1", "USER": "root", "KUBELET_EXTRA_ARGS": "--v=1", "https_proxy": "http://u:secret@old"}
	inUse := nodestate.HostKubelet{SHA256: "a", Flags: []string{"--v=1"}, Config: []byte("{}"), Env: kubeletEnvironment(running)}
	files := inUse
	files.Env = []string{"https_proxy=http://u:secret@old"}
	if d := findDrift(inUse, files); d.found() {
		t.Errorf("the same kubelet differs in: %s", d)
	}
	files = nodestate.HostKubelet{SHA256: "b", Flags: []string{"--v=2"}, Env: []string{"https_proxy=http://u:secret@new"}}
	if got := findDrift(inUse, files).String(); got != "binary, flags (--v), config, environment (https_proxy)" {
		t.Errorf("got %s", got)
	}
	if got := withKubelet(nodestate.Settings{}, inUse).Proxy; !slices.Equal(got, []string{"HTTPS_PROXY=http://u:secret@old"}) {
		t.Errorf("downloads get %q", got)
	}
}

func TestCheckKubeletPods(t *testing.T) {
	crash := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "bad flag"}}
	crashed := []corev1.ContainerStatus{{LastTerminationState: crash}}
	for _, c := range []struct {
		missing string
		failed  bool
		change  func(*corev1.Pod, *report.Kubelet)
	}{
		{"<nil>", false, func(*corev1.Pod, *report.Kubelet) {}},
		{"<nil>", false, func(p *corev1.Pod, _ *report.Kubelet) { p.Status.ContainerStatuses = crashed }},
		{"no pod on this node", false, func(p *corev1.Pod, _ *report.Kubelet) { p.DeletionTimestamp = &metav1.Time{} }},
		{"not Ready", false, func(_ *corev1.Pod, k *report.Kubelet) { k.Pod = "the-one-before" }},
		{"not Ready", false, func(p *corev1.Pod, _ *report.Kubelet) { p.Status.Conditions = nil }},
		{"on trial", false, func(_ *corev1.Pod, k *report.Kubelet) { k.Proven = false }},
		{"not Ready", false, func(p *corev1.Pod, k *report.Kubelet) {
			startError := &corev1.ContainerStateTerminated{ExitCode: 128, Reason: "StartError", Message: "context canceled"}
			cancelled := corev1.ContainerState{Terminated: startError}
			p.Status.ContainerStatuses, k.Pod = []corev1.ContainerStatus{{State: cancelled}}, "the-one-before"
		}},
		{"failed: bad flag", true, func(p *corev1.Pod, k *report.Kubelet) {
			p.Status.ContainerStatuses, k.Seat, k.Pod = crashed, report.BySystem, ""
		}},
	} {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "kubelet-x"}}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		k := report.Kubelet{Seat: report.ByPod, Pod: pod.Name, Serving: true, Proven: true, FallbackReady: true}
		c.change(&pod, &k)
		if failed, missing := checkKubeletPods([]corev1.Pod{pod}, k); failed != c.failed || !strings.Contains(fmt.Sprint(missing), c.missing) {
			t.Errorf("want %t and %q, got %t and %v", c.failed, c.missing, failed, missing)
		}
	}
}
