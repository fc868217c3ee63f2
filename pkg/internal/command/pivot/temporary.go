// Package pivot runs a temporary control plane on this host until the self-hosted one is proven here.
package pivot

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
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

// waitFor polls check until it succeeds, less often on a node whose seat settings say that it is slow.
func (p *Pivot) waitFor(ctx context.Context, step *ui.Step, what string, check func(context.Context) error) error {
	return wait.Until(ctx, what, p.Settings.Seat.ScaleDuration(poll), step.SetWaitReason, check)
}
