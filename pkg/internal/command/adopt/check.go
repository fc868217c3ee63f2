package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// check reads the host and the cluster, and reports all their problems at once.
func (a *adoption) check(ctx context.Context) (err error) {
	if host.OriginOf(a.node) == host.Own {
		return hint.Errorf("bootlet made this node itself, so its kubelet is under bootlet already").
			Fix("adopt is for nodes that kubeadm made; see 'bootlet status'")
	}
	if a.service, err = systemd.Describe(ctx, nodestate.KubeletUnit); err != nil {
		return err
	}
	if a.service.MainPID == 0 {
		return hint.Errorf("%s runs no kubelet, and adopt takes over only one that works", nodestate.KubeletUnit).
			Fix("start it, or see 'journalctl -u kubelet'; on a blank host, run 'kubeadm init' or 'kubeadm join' first")
	}
	if a.unit, err = readUnit(a.node, a.service); err != nil {
		return err
	}
	problems := []error{a.unit.checkDropInOrder()}
	a.plain = programOf(a.service.MainPID) != nodestate.Binary
	if a.plain {
		problems = append(problems, a.readPlainKubelet(ctx))
	} else {
		problems = append(problems, a.readAdoptedState(ctx))
	}
	if a.nodeAPI, err = connectNode(a.node); err == nil {
		a.settings.Name, a.result.Node = a.nodeAPI.name, a.nodeAPI.name
		a.cluster, err = inspectCluster(ctx, a.nodeAPI, a.connectAdmin)
	}
	if err := errors.Join(append(problems, err)...); err != nil {
		return err
	}
	if a.cluster.admin != nil {
		if err := a.cluster.install(ctx, a.settings.PauseImage, true); err != nil {
			return err
		}
	}
	a.result.Version = a.inUse.Version
	a.onDisk, a.onDiskErr = a.unit.readKubelet()
	a.warnOfConflicts()
	return a.checkDrift(ctx)
}

func (a *adoption) connectAdmin() (kubernetes.Interface, error) {
	config, err := a.Admin()
	if err != nil {
		return nil, err
	}
	return newClient(config)
}

// readPlainKubelet checks the running kubelet, and derives the node's settings from it.
func (a *adoption) readPlainKubelet(ctx context.Context) (err error) {
	if a.running, err = runningKubelet(a.service.MainPID); err != nil {
		return err
	}
	if err := errors.Join(checkProcess(a.service, a.unit, a.running), checkRequiredSettings(a.running.HostKubelet)); err != nil {
		return err
	}
	defaults := config.Cluster{ReleaseURL: a.ReleaseURL}
	defaults.Default(config.Host{})
	a.settings = nodestate.Settings{
		RuntimeSocket: runtimeSocket(a.running.HostKubelet), ReleaseURL: defaults.ReleaseURL,
		Seat: defaults.Kubelet.Seat, MetricsAddress: defaults.Agent.MetricsAddress,
	}
	a.settings = withKubelet(a.settings, a.running.HostKubelet)
	problems := []error{a.running.readVersion(ctx), a.dialRuntime(ctx)}
	// kubeadm restarts the kubelet as its last step, so a script that adopts the node next finds it still starting.
	starting := wait.Options{Interval: poll, Timeout: kubeletStartTimeout}
	if err := starting.Until(ctx, "it to answer", nodestate.CheckKubelet); err != nil {
		problems = append(problems, hint.Errorf("the kubelet is not healthy: %w", err).Fix("see 'journalctl -u kubelet'"))
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	if a.settings.PauseImage = pauseImage(ctx, a.runtime); a.settings.PauseImage == "" {
		a.settings.PauseImage = manifest.PauseImage(defaults)
		a.warn("the runtime does not say which pause image it uses, so a new DaemonSet gets " + a.settings.PauseImage +
			"\nif nodes cannot pull that, name theirs: kubectl -n kube-system set image ds/kubelet kubelet=IMAGE")
	}
	a.inUse = a.running.revision()
	return nil
}

// readAdoptedState reads the settings and the last proven kubelet of a node that is already adopted.
func (a *adoption) readAdoptedState(ctx context.Context) error {
	settings, settingsErr := a.node.Settings()
	checkpoint, checkpointErr := a.node.ProvenKubeletsFile().Read()
	if err := errors.Join(settingsErr, checkpointErr); err != nil || len(checkpoint.Revisions) == 0 {
		return errors.Join(err, errors.New("this node's state is lost: run 'bootlet eject', then adopt it again"))
	}
	a.settings = settings
	a.inUse = checkpoint.Revisions[0]
	return a.dialRuntime(ctx)
}

func (a *adoption) dialRuntime(ctx context.Context) (err error) {
	if a.runtime, err = cri.Dial(a.settings.RuntimeSocket); err == nil {
		err = a.runtime.Ping(ctx)
	}
	if err != nil {
		return hint.Errorf("the runtime at %s does not answer: %w", a.settings.RuntimeSocket, err).Fix("start it, or see its log")
	}
	return nil
}

// withKubelet returns settings with k as the adopted kubelet, k's config and proxy variables, and no pending refresh.
func withKubelet(settings nodestate.Settings, k nodestate.HostKubelet) nodestate.Settings {
	settings.Adoption = &nodestate.Adoption{HostKubelet: k}
	settings.KubeletConfig = k.Config
	settings.Proxy = nil
	for _, variable := range k.Env {
		name, value, _ := strings.Cut(variable, "=")
		switch name := strings.ToUpper(name); name {
		case "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY":
			settings.Proxy = append(settings.Proxy, name+"="+value)
		}
	}
	return settings
}

// warnOfConflicts warns of what does not stop an adoption, but may later stop or replace the node's kubelet, or have no effect on it.
func (a *adoption) warnOfConflicts() {
	if a.plain {
		a.warn("changes to the kubelet's package, unit and config files do not reach an adopted kubelet by a restart\n" +
			"hold the kubelet package; if a tool such as Ansible manages those files, " +
			"have it run 'bootlet adopt --refresh' after a change, and leave " + host.DropInPath + " in place")
	}
	if a.service.FileState == "disabled" {
		a.warn(nodestate.KubeletUnit + " is not enabled, so this node has no kubelet after a reboot\nrun 'systemctl enable kubelet'")
	}
	if named := a.cluster.requestedKubelet(); named != "" && a.plain && !strings.HasSuffix(named, a.inUse.Version) {
		a.warn(fmt.Sprintf("the DaemonSet names kubelet %s, so this node moves to that from %s, by the usual trial", named, a.inUse.Version))
	}
}

// pauseImage returns the image of the runtime's sandboxes, or "" if it is unknown.
// No single call gives it in every runtime and version, so it tries the runtime's config, the newest sandbox and the list of images.
func pauseImage(ctx context.Context, runtime *cri.Client) string {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var shown struct{ SandboxImage, Image string }
	status, _ := runtime.Runtime.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
	if json.Unmarshal([]byte(status.GetInfo()["config"]), &shown) == nil && shown.SandboxImage != "" {
		return shown.SandboxImage
	}

	sandboxes, _ := runtime.Runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	var newest *runtimeapi.PodSandbox
	for _, sandbox := range sandboxes.GetItems() {
		if sandbox.GetCreatedAt() >= newest.GetCreatedAt() {
			newest = sandbox
		}
	}
	sandbox, _ := runtime.Runtime.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: newest.GetId(), Verbose: true})
	if json.Unmarshal([]byte(sandbox.GetInfo()["info"]), &shown) == nil && shown.Image != "" {
		return shown.Image
	}

	images, _ := runtime.Images.ListImages(ctx, &runtimeapi.ListImagesRequest{})
	found := ""
	for _, image := range images.GetImages() {
		// A runtime pins the pause image that it uses.
		if i := slices.IndexFunc(image.GetRepoTags(), isPause); i >= 0 && (found == "" || image.GetPinned()) {
			found = image.GetRepoTags()[i]
		}
	}
	return found
}

func isPause(image string) bool { return strings.Contains(path.Base(image), "pause") }
