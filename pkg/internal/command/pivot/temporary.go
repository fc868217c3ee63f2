// Package pivot runs a temporary control plane on this host until the self-hosted one is proven here.
package pivot

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/staticpod"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// poll paces the waits on this host's own files, runtime and API server.
	poll           = 100 * time.Millisecond
	maxManifest    = 1 << 20
	requestTimeout = 5 * time.Second
	// kubeletStopTimeout is how long the kubelet gets to stop a removed static pod by itself.
	kubeletStopTimeout = 2 * time.Second
)

// Pivot holds the steps that starting a cluster and recovering one have in common, for one attempt on one host.
type Pivot struct {
	install.Host
	// StepTimeout bounds each step that WatchForCrashes wraps.
	StepTimeout time.Duration
	// Admin and Client are set by Connect.
	Admin   *rest.Config
	Client  kubernetes.Interface
	crashes crashHistory
}

// Connect sets Admin and Client. They use this node's own API server, since the user's balancer may not forward to it yet.
func (p *Pivot) Connect() error { return p.ConnectAs(rest.ImpersonationConfig{}) }

// ConnectAs is Connect for an administrator who impersonates a user.
func (p *Pivot) ConnectAs(user rest.ImpersonationConfig) (err error) {
	if p.Admin, err = kube.AdminConfig(p.Node, kube.LocalServer); err != nil {
		return err
	}
	p.Admin.Impersonate = user
	short := *p.Admin
	short.Timeout = requestTimeout
	p.Client, err = kubernetes.NewForConfig(&short)
	return err
}

// WaitForAPI waits until this node's API server is ready.
func (p *Pivot) WaitForAPI(ctx context.Context, step *ui.Step) error {
	return p.waitFor(ctx, step, "the API server", func(ctx context.Context) error { return kube.CheckReady(ctx, p.Client) })
}

// InstallStaticPods copies the manifests in dir to the static pod directory.
// If an earlier attempt's pods still run, it stops the kubelet and them.
func (p *Pivot) InstallStaticPods(ctx context.Context, step *ui.Step, dir string) error {
	paths, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if err != nil {
		return err
	}
	uids := map[string]string{}
	for _, path := range paths {
		manifest, err := fsutil.ReadText(path, maxManifest)
		if err != nil {
			return err
		}
		var pod corev1.Pod
		if err := yaml.Unmarshal(manifest, &pod); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		uids[pod.Name+"-"+p.Settings.Name] = string(pod.UID)
		if err := staticpod.Write(p.Node.Path(nodestate.StaticPodDir, filepath.Base(path)), manifest, step.Warn); err != nil {
			return err
		}
	}
	// A kubelet that has never reached the API leaves an earlier attempt's pods running, and waits for them.
	stale := func(c cri.Container) bool { return uids[c.PodName] != "" && uids[c.PodName] != c.PodUID }
	containers, err := p.Runtime.Containers(ctx, names.Namespace)
	if err != nil || !slices.ContainsFunc(containers, stale) {
		return err
	}
	if err := systemd.Stop(ctx, nodestate.KubeletUnit); err != nil {
		return err
	}
	return p.StopContainers(ctx, stale)
}

// isTemporary reports whether a container belongs to this node's temporary control plane.
func (p *Pivot) isTemporary(c cri.Container) bool {
	name, ok := strings.CutPrefix(c.PodName, names.TemporaryPrefix)
	return ok && slices.Contains(names.ControlPlane(), strings.TrimSuffix(name, "-"+p.Settings.Name))
}

// RemoveTemporary removes the temporary control plane, and waits until its containers have ended and its Leases are free.
func (p *Pivot) RemoveTemporary(ctx context.Context, step *ui.Step) error {
	for _, name := range names.ControlPlane() {
		if err := staticpod.Remove(p.Node.Path(nodestate.StaticPodDir, names.TemporaryPrefix+name+".yaml"), step.Warn); err != nil {
			return err
		}
	}
	removed := time.Now()
	return p.waitFor(ctx, step, "the temporary control plane to end", func(ctx context.Context) error {
		// A kubelet that has just started may sit on a removed pod for two minutes, waiting for its volumes.
		if time.Since(removed) > kubeletStopTimeout {
			if err := p.StopContainers(ctx, p.isTemporary); err != nil {
				return err
			}
		}
		containers, err := p.Runtime.Containers(ctx, names.Namespace)
		if err != nil {
			return err
		}
		containers = slices.DeleteFunc(containers, func(c cri.Container) bool { return c.Exited })
		for _, name := range []string{names.ControllerManager, names.Scheduler} {
			if err := p.releaseDeadLease(ctx, name, containers); err != nil {
				return err
			}
		}
		if i := slices.IndexFunc(containers, p.isTemporary); i >= 0 {
			return fmt.Errorf("%s still runs", containers[i].PodName)
		}
		return p.deleteMirrorPods(ctx)
	})
}

// releaseDeadLease frees a component's leader Lease if the temporary pod ended without doing so, so that the new leader need not wait.
// A Lease that is older than every living container of its component belongs to none of them.
func (p *Pivot) releaseDeadLease(ctx context.Context, component string, living []cri.Container) error {
	contenders := slices.DeleteFunc(slices.Clone(living), func(c cri.Container) bool { return c.Name != component })
	if slices.ContainsFunc(contenders, p.isTemporary) {
		return nil
	}
	leases := p.Client.CoordinationV1().Leases(names.Namespace)
	lease, err := leases.Get(ctx, component, metav1.GetOptions{})
	if err != nil {
		return kube.IgnoreNotFound(err)
	}
	host, _ := os.Hostname()
	holder, acquired := lease.Spec.HolderIdentity, lease.Spec.AcquireTime
	if holder == nil || !strings.HasPrefix(*holder, host+"_") || acquired == nil ||
		slices.ContainsFunc(contenders, func(c cri.Container) bool { return c.Created.Before(acquired.Time) }) {
		return nil
	}
	lease.Spec.HolderIdentity = new("")
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

// deleteMirrorPods deletes the temporary control plane's mirror pods, which the kubelet would only do at its next housekeeping.
func (p *Pivot) deleteMirrorPods(ctx context.Context) error {
	for _, name := range names.ControlPlane() {
		pod := names.TemporaryPrefix + name + "-" + p.Settings.Name
		if err := kube.IgnoreNotFound(p.Client.CoreV1().Pods(names.Namespace).Delete(ctx, pod, *metav1.NewDeleteOptions(0))); err != nil {
			return err
		}
	}
	return nil
}

// waitFor polls check until it succeeds, less often on a node whose seat settings say that it is slow.
func (p *Pivot) waitFor(ctx context.Context, step *ui.Step, what string, check func(context.Context) error) error {
	return wait.Until(ctx, what, p.Settings.Seat.ScaleDuration(poll), step.SetWaitReason, check)
}
