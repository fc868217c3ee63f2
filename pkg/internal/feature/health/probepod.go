package health

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	probePrefix = "bootlet-probe-"
	probePoll   = 50 * time.Millisecond
	// probeSlots is the room that a probe pod needs: its own and the canary's. A kubelet evicts a workload to admit a static pod.
	probeSlots = 2
	// probeLines is more than the number of results that the probe pod prints.
	probeLines = 10
)

// ProbePod runs the checks of a pod on one node. The pod is static, so it depends on no scheduler, controller or admission policy.
type ProbePod struct {
	Host
	Runtime *cri.Client
}

// StaticPodDir returns the directory of the kubelet's static pods, and creates it. It is empty on an adopted node that has none.
func StaticPodDir(settings nodestate.Settings) string {
	var config struct{ StaticPodPath string }
	_ = json.Unmarshal(settings.KubeletConfig, &config) // what cannot be read is not set
	dir := config.StaticPodPath
	if settings.Adopted() {
		dir = cmp.Or(cmdline.Flags(settings.Adoption.Flags).Value("pod-manifest-path"), dir)
	}
	// A kubelet that finds no directory at its start is slow to notice one later.
	if !filepath.IsAbs(dir) || fsutil.MkdirAll(dir, 0o755) != nil {
		return ""
	}
	return dir
}

// Run runs the probe pod under the kubelet running, and returns its results. If the pod does not run, pod-start is the only one.
//
// A failure to reach a Service or DNS is Unknown if the host, with the DNS server of the kubelet control, fails too.
// The cause is then the cluster's, and not this kubelet's.
func (p ProbePod) Run(ctx context.Context, running, control nodestate.Revision) checks.Results {
	dir := StaticPodDir(p.Settings)
	if result := p.checkRoom(ctx, dir, running); result.State != checks.OK {
		return checks.Results{result}
	}
	// Each run has a new name: a kubelet starts no static pod until it has cleaned up the last one of that name.
	name := probePrefix + strings.ToLower(rand.Text()[:5])
	path := filepath.Join(dir, name+".yaml")
	text, err := manifest.Fill("probe.yaml", struct{ Name, Image string }{name, p.Settings.PauseImage})
	if err == nil {
		err = fsutil.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return checks.Results{checks.PodStart.Result(checks.Unknown, "%v", err)}
	}
	defer func() { _ = fsutil.Remove(path) }() // RemoveLeftovers tries again
	results, err := p.waitForResults(ctx, name, path)
	if err != nil {
		return checks.Results{checks.PodStart.From(err)}
	}
	results = slices.Concat(checks.Results{checks.PodStart.From(nil)}, results, checks.Results{p.checkLogs(ctx, name), checkResolver(running)})
	if results.Get(checks.PodDNS).State == checks.OK && results.Get(checks.PodService).State == checks.OK {
		return results
	}
	return withHostResults(results, p.services(ctx, control))
}

// withHostResults makes the pod's failures Unknown where the same check does not pass on the host.
func withHostResults(pod, host checks.Results) checks.Results {
	sameOnHost := map[checks.Name]checks.Name{checks.PodDNS: checks.DNS, checks.PodService: checks.Service}
	pod = slices.Clone(pod)
	for i, result := range pod {
		if name, has := sameOnHost[result.Name]; has && result.State == checks.Failing && host.Get(name).State != checks.OK {
			pod[i].State = checks.Unknown
		}
	}
	return pod
}

// checkRoom returns OK if the node can run a probe pod now, and otherwise the result of pod-start.
func (p ProbePod) checkRoom(ctx context.Context, dir string, running nodestate.Revision) checks.Result {
	load, err := p.ReadLoad(ctx)
	load.Pods = slices.DeleteFunc(load.Pods, func(pod corev1.Pod) bool { return strings.HasPrefix(pod.Name, names.CanaryPodPrefix) })
	agent, agentErr := report.File(p.Node).Read()
	switch {
	case dir == "":
		return checks.PodStart.Skip("the kubelet has no directory of static pods")
	case agentErr == nil && agent.Checks == nil:
		return checks.PodStart.Skip("the node's bootlet, which the pod would run, is of a release with no checks")
	case err != nil:
		return checks.PodStart.Result(checks.Unknown, "%v", err)
	case !kubeobject.IsNodeReady(load.Node):
		return checks.PodStart.Result(checks.Unknown, "the node is not Ready")
	case load.FreeSlots(running) < probeSlots:
		return checks.PodStart.Skip("the node has no room for %d more pods", probeSlots)
	}
	return checks.PodStart.From(nil)
}

// ReadLoad reads the Node, its pods and the runtime's sandboxes. It leaves out probe pods.
func (p ProbePod) ReadLoad(ctx context.Context) (rollout.NodeLoad, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout/2)
	defer cancel()
	// The runtime is asked first, so that a pod which has been deleted is not taken for one that was killed.
	sandboxes, err := p.Runtime.Sandboxes(ctx)
	if err != nil {
		return rollout.NodeLoad{}, err
	}
	own, err := p.Client.CoreV1().Nodes().Get(ctx, p.Settings.Name, metav1.GetOptions{})
	if err != nil {
		return rollout.NodeLoad{}, err
	}
	// With version 0 the API server answers from its cache, and etcd does not scan every pod.
	pods, err := p.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: kube.BoundTo(p.Settings.Name), ResourceVersion: "0"})
	if err != nil {
		return rollout.NodeLoad{}, err
	}
	isProbe := func(pod corev1.Pod) bool { return pod.Namespace == names.ProbeNamespace }
	return rollout.NodeLoad{Node: own, Pods: slices.DeleteFunc(pods.Items, isProbe), Sandboxes: sandboxes}, nil
}

// waitForResults waits until the pod's container has exited, and reads the results from its log.
func (p ProbePod) waitForResults(ctx context.Context, name, path string) (results checks.Results, err error) {
	retry := wait.Options{Interval: p.Settings.Seat.ScaleDuration(probePoll), Timeout: p.Settings.Seat.TrialDeadline.Duration}
	touched := time.Now()
	var ended cri.Details
	err = retry.Until(ctx, "a pod in the pod network", func(ctx context.Context) error {
		containers, err := p.Runtime.Containers(ctx, names.ProbeNamespace)
		if i := slices.IndexFunc(containers, func(c cri.Container) bool { return c.PodUID == name && c.Exited }); i >= 0 {
			ended, err = p.Runtime.Inspect(ctx, containers[i].ID)
			return err
		}
		// A starting kubelet misses a file written before its watch began, and rescans only after 20 s.
		if time.Since(touched) > time.Second {
			touched = time.Now()
			err = errors.Join(err, os.Chtimes(path, touched, touched))
		}
		return cmp.Or(err, errors.New("see the Events of the namespace "+names.ProbeNamespace))
	})
	if err != nil {
		return nil, err
	}
	lines := ended.LastLines(probeLines)
	for _, line := range lines {
		var result checks.Result
		if json.Unmarshal([]byte(line), &result) == nil {
			results = append(results, result)
		}
	}
	if ended.ExitCode != 0 || len(results) == 0 {
		return nil, fmt.Errorf("its container ended with status %d: %s", ended.ExitCode, strings.Join(lines[:min(1, len(lines))], ""))
	}
	return results, nil
}

// checkLogs reads the pod's log through the API server, which reaches the kubelet in the same way for exec and port-forward.
func (p ProbePod) checkLogs(ctx context.Context, name string) checks.Result {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout/2)
	defer cancel()
	pods, mirror := p.Client.CoreV1().Pods(names.ProbeNamespace), name+"-"+p.Settings.Name
	if _, err := pods.Get(ctx, mirror, metav1.GetOptions{}); err != nil {
		return checks.PodLogs.Result(checks.Unknown, "the API does not show the probe pod; an admission policy may refuse it")
	}
	switch err := pods.GetLogs(mirror, &corev1.PodLogOptions{}).Do(ctx).Error(); {
	case apierrors.IsForbidden(err):
		return checks.PodLogs.Result(checks.Unknown, "%v", err)
	// The kubelet itself says this until it has noticed that the container started.
	case apierrors.IsBadRequest(err):
		return checks.PodLogs.From(nil)
	default:
		return checks.PodLogs.From(err)
	}
}

// checkResolver checks the resolv.conf that a kubelet gives CoreDNS. A bad one would show only when CoreDNS next starts.
func checkResolver(kubelet nodestate.Revision) checks.Result {
	file := dnsOf(kubelet).ResolvConf
	content, _ := os.ReadFile(file) // a file that cannot be read lists no resolver
	if len(kubeletconfig.UpstreamResolvers(string(content))) == 0 {
		return checks.PodResolver.Result(checks.Failing, "the kubelet's resolvConf %q lists no resolver, or one on loopback", file)
	}
	return checks.PodResolver.From(nil)
}

// RemoveLeftovers removes the manifests of probe pods whose run was killed. A run touches its file while it lasts.
func RemoveLeftovers(settings nodestate.Settings) (err error) {
	dir := StaticPodDir(settings)
	entries, _ := os.ReadDir(dir) // no directory, no pods
	for _, entry := range entries {
		if info, gone := entry.Info(); gone == nil && strings.HasPrefix(entry.Name(), probePrefix) && time.Since(info.ModTime()) > time.Minute {
			err = errors.Join(err, fsutil.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
