package peer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/allowlist"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

const lookupTimeout = 5 * time.Second

// upstream says which kubelets may be fetched, and from where.
type upstream struct {
	daemonSets func(context.Context) ([]appsv1.DaemonSet, error)
	rulesFile  string
	site       func() (downloader download.Downloader, releaseURL string, err error)
}

func hostUpstream(node nodestate.Node) upstream {
	return upstream{
		daemonSets: func(ctx context.Context) ([]appsv1.DaemonSet, error) { return localDaemonSets(ctx, node) },
		rulesFile:  node.Path(allowlist.File),
		site: func() (download.Downloader, string, error) {
			settings, err := node.Settings()
			return download.Downloader{Dir: node.Path(nodestate.DownloadDir), Proxy: settings.Proxy}, settings.ReleaseURL, err
		},
	}
}

// localDaemonSets asks as the administrator, since a node may not read DaemonSets.
func localDaemonSets(ctx context.Context, node nodestate.Node) ([]appsv1.DaemonSet, error) {
	admin, err := kube.AdminClient(node, kube.LocalServer, lookupTimeout)
	if err != nil {
		return nil, err
	}
	defer utilnet.CloseIdleConnectionsFor(admin.AppsV1().RESTClient().(*rest.RESTClient).Client.Transport)
	list, err := admin.AppsV1().DaemonSets(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// pin is a released kubelet that a DaemonSet asks for.
type pin struct{ version, arch, sha string }

// find allows only what the cluster's administrator has pinned, so that no node can fill this one's disk.
func (u upstream) find(ctx context.Context, sha string) (pin, error) {
	sets, err := u.daemonSets(ctx)
	if err != nil {
		return pin{}, fmt.Errorf("cannot tell whether a DaemonSet pins it: %w", err)
	}
	wanted, ok := pinned(sets, sha)
	if !ok {
		return pin{}, errors.New("no kubelet DaemonSet pins it")
	}
	rules, _ := allowlist.Load(u.rulesFile) // rules that cannot be read refuse everything
	return wanted, errors.Join(rules.CheckRelease(), rules.CheckBinary(sha))
}

func pinned(sets []appsv1.DaemonSet, sha string) (pin, bool) {
	for _, set := range sets {
		if !names.IsKubelet(set.Name) {
			continue
		}
		for _, container := range set.Spec.Template.Spec.Containers {
			version := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == nodestate.VersionEnv && v.Value != "" })
			for _, variable := range container.Env {
				arch, isChecksum := strings.CutPrefix(variable.Name, nodestate.SHA256EnvPrefix)
				if version >= 0 && isChecksum && strings.EqualFold(strings.TrimSpace(variable.Value), sha) {
					return pin{container.Env[version].Value, strings.ToLower(arch), sha}, true
				}
			}
		}
	}
	return pin{}, false
}
