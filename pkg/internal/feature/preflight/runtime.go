package preflight

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/containerd"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
)

const runtimeTimeout = 10 * time.Second

// checkRuntime finds the container runtime and checks it. It uses the first socket that serves CRI, which on a
// Docker host is often not containerd's. A host that has none gets bootlet's.
func (in *inspection) checkRuntime(ctx context.Context, f *findings) {
	in.info.CNIBinDir = nodestate.CNIBinDir
	refused := findings{check: f.check}
	isOwn, sockets := containerd.Installation{Node: in.Node}.Exists(), in.runtimeSockets()
	for _, socket := range sockets {
		err := in.inspectRuntime(ctx, f, socket)
		if err == nil {
			in.info.OwnRuntime = isOwn && socket == containerd.Socket
			return
		}
		refused.fail(explainRuntimeError(socket, err))
	}
	usualSocket := len(sockets) == 0 || slices.Equal(sockets, []string{containerd.Socket})
	if usualSocket && (isOwn || !in.cluster.ContainerRuntime.Disabled && containerd.IsMissing(in.Node, in.findProgram)) {
		in.info.OwnRuntime, in.info.RuntimeMissing = true, true
		in.info.RuntimeSocket, in.info.CgroupDriver = containerd.Socket, systemdDriver
		in.checkCNIDirs(f, "containerd", runtimeSettings{})
		f.okIfEmpty("none runs, so bootlet will install containerd and runc")
		return
	}
	f.list = refused.list
	if len(f.list) == 0 {
		f.fail("no container runtime listens at "+strings.Join(host.RuntimeSockets(), ", "),
			"install and start containerd, or name another runtime's socket in node.runtimeSocket")
	}
}

// runtimeSockets returns the sockets to try: the configured one, the one that the node already uses, or else the usual ones that exist.
func (in *inspection) runtimeSockets() []string {
	if socket := in.cluster.Node.RuntimeSocket; socket != "" {
		return []string{socket}
	}
	// A node stays with its runtime, whatever has been installed since.
	if settings, err := in.Settings(); err == nil && in.ownCluster && settings.RuntimeSocket != "" {
		return []string{settings.RuntimeSocket}
	}
	return slices.DeleteFunc(host.RuntimeSockets(), func(socket string) bool { return !in.exists(socket) })
}

// explainRuntimeError turns the failure to use a runtime's socket into a finding's message and fix.
func explainRuntimeError(socket string, err error) (problem, fix string) {
	switch answer := status.Convert(err); {
	case answer.Code() == codes.Unimplemented:
		return socket + " answers, but does not serve CRI v1",
			`remove "cri" from disabled_plugins in /etc/containerd/config.toml and restart containerd, which must be 1.6 or newer`
	case errors.Is(err, fs.ErrPermission):
		return socket + " is not open to this user", "run the command again with sudo"
	case answer.Code() == codes.Unavailable:
		return "nothing answers at " + socket, "start the runtime, for example with systemctl start containerd, or correct node.runtimeSocket"
	default:
		return fmt.Sprintf("the runtime at %s fails: %s", socket, answer.Message()), "see the runtime's log, and restart it"
	}
}

// inspectRuntime checks the runtime at socket, and records its socket, cgroup driver and CNI directory. If the
// socket does not serve CRI, it returns an error and records nothing.
func (in *inspection) inspectRuntime(ctx context.Context, f *findings, socket string) error {
	ctx, cancel := context.WithTimeout(ctx, runtimeTimeout)
	defer cancel()
	// gRPC reports a failed connection only as text, so a lack of permission is found with a plain connection.
	pid, err := peerPID(ctx, in.Path(socket))
	if errors.Is(err, fs.ErrPermission) {
		return err
	}
	client, err := cri.Dial(in.Path(socket))
	if err != nil {
		return err
	}
	defer client.Close()
	version, err := client.Runtime.Version(ctx, &runtimeapi.VersionRequest{})
	if err != nil {
		return err
	}
	state, err := client.Runtime.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
	if err != nil {
		return err
	}
	name := version.GetRuntimeName()
	var settings runtimeSettings
	_ = json.Unmarshal([]byte(state.GetInfo()["config"]), &settings) // only containerd reports its config
	in.info.RuntimeSocket = socket
	in.info.CNIBinDir = settings.cniBinDir()
	in.info.CgroupDriver = cgroupDriver(ctx, client, settings)
	if in.info.CgroupDriver == "" {
		in.info.CgroupDriver = systemdDriver
		f.warn(name+" does not say which cgroup driver it uses, so the kubelet will use systemd", "set the runtime's cgroup driver to systemd")
	}
	for _, condition := range state.GetStatus().GetConditions() {
		if condition.GetType() == runtimeapi.RuntimeReady && !condition.GetStatus() {
			f.fail(name+" is not ready: "+condition.GetMessage(), "see the runtime's log, and restart it")
		}
	}
	if name == "containerd" && !pinsImages(version.GetRuntimeVersion()) {
		f.warn("containerd "+version.GetRuntimeVersion()+
			" does not pin images: if the disk fills, the kubelet may delete those that checkpoints need",
			"keep a registry in reach, or upgrade containerd")
	}
	in.checkRuntimeSupport(f, name, version.GetRuntimeVersion())
	in.checkCNIDirs(f, name, settings)
	in.checkRuntimeProxy(f, name, pid)
	in.checkPods(ctx, f, client)
	f.okIfEmpty(fmt.Sprintf("%s %s at %s, cgroup driver %s", name, version.GetRuntimeVersion(), socket, in.info.CgroupDriver))
	return nil
}

// pinsImages reports whether that containerd version honors the label that pins an image: 1.6.26, 1.7.11 and
// later ones do. A version that cannot be parsed is assumed to.
func pinsImages(containerd string) bool {
	version, err := utilversion.ParseGeneric(containerd)
	return err != nil || version.AtLeast(utilversion.MustParse("1.7.11")) || version.Minor() == 6 && version.Patch() >= 26
}

// checkRuntimeSupport warns of a runtime that works today, and that Kubernetes or containerd advise against.
func (in *inspection) checkRuntimeSupport(f *findings, name, version string) {
	kubernetes, err := utilversion.ParseGeneric(in.cluster.KubernetesVersion)
	if err == nil && kubernetes.Minor() >= 36 && name == "containerd" && strings.HasPrefix(strings.TrimPrefix(version, "v"), "1.") {
		f.warn("containerd "+version+" is older than Kubernetes 1.36 and later support, and later kubelets will refuse it",
			"upgrade it, or remove its package so that bootlet installs and upgrades its own")
	}
	if in.info.CgroupDriver == cgroupfsDriver {
		f.warn(name+" uses the cgroupfs driver beside systemd, which can make a node unstable when it is short of memory",
			"set its cgroup driver to systemd before the node is set up; for containerd, that is SystemdCgroup = true")
	}
}

// checkPods warns if the runtime already runs pods that are not this cluster's.
func (in *inspection) checkPods(ctx context.Context, f *findings, client *cri.Client) {
	if in.ownCluster {
		return
	}
	ready := &runtimeapi.PodSandboxStateValue{State: runtimeapi.PodSandboxState_SANDBOX_READY}
	pods, _ := client.Runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{Filter: &runtimeapi.PodSandboxFilter{State: ready}})
	if count := len(pods.GetItems()); count > 0 {
		f.warn(fmt.Sprintf("the runtime already runs pods (%d), which a new kubelet stops", count),
			"if they are an old cluster's, run bootlet reset")
	}
}

const (
	systemdDriver  = "systemd"
	cgroupfsDriver = "cgroupfs"
)

// runtimeSettings is the part of containerd's config that its verbose status shows.
type runtimeSettings struct {
	Containerd struct {
		DefaultRuntimeName string
		Runtimes           map[string]struct{ Options struct{ SystemdCgroup bool } }
	}
	// SystemdCgroup is the setting of containerd's first shim.
	SystemdCgroup bool
	CNI           struct {
		BinDir, ConfDir string
		BinDirs         []string
	}
}

// cgroupDriver returns the runtime's cgroup driver, or "" if it does not report one. containerd serves
// RuntimeConfig only from 2.0 on, so for older ones the driver comes from their config.
func cgroupDriver(ctx context.Context, client *cri.Client, settings runtimeSettings) string {
	if reply, err := client.Runtime.RuntimeConfig(ctx, &runtimeapi.RuntimeConfigRequest{}); err == nil && reply.GetLinux() != nil {
		if reply.GetLinux().GetCgroupDriver() == runtimeapi.CgroupDriver_SYSTEMD {
			return systemdDriver
		}
		return cgroupfsDriver
	}
	switch runtime, known := settings.Containerd.Runtimes[settings.Containerd.DefaultRuntimeName]; {
	case runtime.Options.SystemdCgroup || settings.SystemdCgroup:
		return systemdDriver
	case known:
		return cgroupfsDriver
	default:
		return ""
	}
}
