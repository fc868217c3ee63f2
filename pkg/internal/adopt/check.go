package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/await"
	"github.com/bootlet/bootlet/pkg/internal/config"
	"github.com/bootlet/bootlet/pkg/internal/cri"
	"github.com/bootlet/bootlet/pkg/internal/host"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/render"
	"github.com/bootlet/bootlet/pkg/internal/revision"
	"github.com/bootlet/bootlet/pkg/internal/systemd"
)

// check reads the host and the cluster, and reports all their problems at once.
func (a *adoption) check(ctx context.Context) (err error) {
	if host.OriginOf("/") == host.Own {
		return errors.New("bootlet made this node itself, so its kubelet is under bootlet already\nadopt is for nodes that kubeadm made; see 'bootlet status'")
	}
	if a.service, err = systemd.Describe(ctx, node.KubeletUnit); err != nil {
		return err
	}
	if a.service.MainPID == 0 {
		return fmt.Errorf("%s runs no kubelet, and adopt takes over only one that works\n"+
			"start it, or see 'journalctl -u kubelet'; on a blank host, run 'kubeadm init' or 'kubeadm join' first", node.KubeletUnit)
	}
	if a.unit, err = readUnit("/", a.service); err != nil {
		return err
	}
	problems := []error{a.unit.checkOrder()}
	if a.plain = programOf(a.service.MainPID) != node.Binary; a.plain {
		problems = append(problems, a.readPlain(ctx))
	} else {
		problems = append(problems, a.readAdopted(ctx))
	}
	if a.member, err = connectNode(); err == nil {
		a.settings.Name, a.result.Node = a.member.name, a.member.name
		a.cluster, err = inspectCluster(ctx, a.member, a.connectAdmin)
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
	a.warnOfRivals(ctx)
	return a.checkDrift(ctx)
}

func (a *adoption) connectAdmin() (kubernetes.Interface, error) {
	config, err := a.Admin()
	if err != nil {
		return nil, err
	}
	return connect(config)
}

// readPlain makes the node's settings from the kubelet that runs.
func (a *adoption) readPlain(ctx context.Context) (err error) {
	if a.running, err = runningKubelet(a.service.MainPID); err != nil {
		return err
	}
	if err := errors.Join(checkProcess(a.service, a.unit, a.running), checkFixed(a.running.HostKubelet)); err != nil {
		return err
	}
	defaults := config.Cluster{ReleaseURL: a.ReleaseURL}
	defaults.Default(config.Host{})
	a.settings = node.Settings{
		RuntimeSocket: runtimeSocket(a.running.HostKubelet), ReleaseURL: defaults.ReleaseURL,
		Seat: defaults.Kubelet.Seat, MetricsAddress: defaults.Agent.MetricsAddress,
	}
	a.settings = withKubelet(a.settings, a.running.HostKubelet)
	problems := []error{a.running.askVersion(ctx), a.dialRuntime(ctx)}
	// kubeadm restarts the kubelet as its last step, so a script that adopts the node next finds it still starting.
	starting, cancel := context.WithTimeout(ctx, kubeletStartTimeout)
	defer cancel()
	if err := await.Until(starting, "it to answer", poll, nil, probe); err != nil {
		problems = append(problems, fmt.Errorf("the kubelet is not healthy: %w\nsee 'journalctl -u kubelet'", err))
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	if a.settings.PauseImage = pauseImage(ctx, a.runtime); a.settings.PauseImage == "" {
		a.settings.PauseImage = render.PauseImage(defaults)
		a.warn("the runtime does not say which pause image it uses, so a new DaemonSet gets " + a.settings.PauseImage +
			"\nif nodes cannot pull that, name theirs: kubectl -n kube-system set image ds/kubelet kubelet=IMAGE")
	}
	a.inUse = a.running.revision()
	return nil
}

func (a *adoption) readAdopted(ctx context.Context) error {
	settings, settingsErr := node.SettingsFile().Read()
	checkpoint, checkpointErr := revision.CheckpointFile().Read()
	if err := errors.Join(settingsErr, checkpointErr); err != nil || len(checkpoint.Revisions) == 0 {
		return errors.Join(err, errors.New("this node's state is lost: run 'bootlet eject', then adopt it again"))
	}
	a.settings, a.inUse = settings, checkpoint.Revisions[0]
	return a.dialRuntime(ctx)
}

func (a *adoption) dialRuntime(ctx context.Context) (err error) {
	if a.runtime, err = cri.Dial(a.settings.RuntimeSocket); err == nil {
		err = a.runtime.Ping(ctx)
	}
	if err != nil {
		return fmt.Errorf("the runtime at %s does not answer: %w\nstart it, or see its log", a.settings.RuntimeSocket, err)
	}
	return nil
}

// withKubelet makes k the node's own kubelet, with nothing pending.
func withKubelet(settings node.Settings, k node.HostKubelet) node.Settings {
	settings.Adoption, settings.KubeletConfig, settings.Proxy = &node.Adoption{HostKubelet: k}, k.Config, nil
	for _, variable := range k.Env {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}, strings.ToUpper(name)) {
			settings.Proxy = append(settings.Proxy, strings.ToUpper(name)+"="+value)
		}
	}
	return settings
}

func (a *adoption) warnOfRivals(ctx context.Context) {
	a.files, a.filesErr = a.unit.kubelet()
	a.warn(managedFiles(slices.Concat(a.unit.files, a.files.configFiles))...)
	a.warn(looseKubeletPackage("/", hasKubeletRPM(ctx))...)
	if a.service.FileState == "disabled" {
		a.warn(node.KubeletUnit + " is not enabled, so this node has no kubelet after a reboot\nrun 'systemctl enable kubelet'")
	}
	if named := a.cluster.namedKubelet(); named != "" && a.plain && !strings.HasSuffix(named, a.inUse.Version) {
		a.warn(fmt.Sprintf("the DaemonSet names kubelet %s, so this node moves to that from %s, by the usual trial", named, a.inUse.Version))
	}
}
