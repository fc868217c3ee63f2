package peer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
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
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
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
	return wanted, allowlist.CheckDownload(u.rulesFile, sha)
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

const (
	// rememberFailure spares a release site that is down from every node's request.
	rememberFailure = 15 * time.Second
	// silenceTimeout is short, since the node that asks may have a way to the release site of its own.
	silenceTimeout = 20 * time.Second
	fetchTimeout   = 30 * time.Minute
)

var errFetching = errors.New("it is still downloading it")

// restocker fetches the kubelets that a shelf lacks, each once however many nodes ask.
type restocker struct {
	upstream
	remember time.Duration

	// mu is held over the API request too, so that nodes cause one at a time.
	mu sync.Mutex
	// attempts holds errFetching or a recent failure, by checksum.
	attempts map[string]attempt
}

type attempt struct {
	err   error
	ended time.Time
}

// request returns errFetching while the kubelet is on its way, and otherwise why it will not come.
func (r *restocker) request(ctx context.Context, sha string, into store.Store) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.attempts, func(_ string, a attempt) bool { return !a.ended.IsZero() && time.Since(a.ended) >= r.remember })
	if known, ok := r.attempts[sha]; ok {
		return known.err
	}
	wanted, err := r.find(ctx, sha)
	if err != nil {
		return err
	}
	r.attempts[sha] = attempt{err: errFetching}
	go func() {
		err := r.fetch(context.WithoutCancel(ctx), wanted, into)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.attempts, sha)
		if err != nil {
			r.attempts[sha] = attempt{err, time.Now()}
		}
	}()
	return errFetching
}

func (r *restocker) fetch(ctx context.Context, wanted pin, into store.Store) error {
	downloader, releaseURL, err := r.site()
	if err != nil {
		return err
	}
	ctx, expire := context.WithTimeout(ctx, fetchTimeout)
	defer expire()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	silence := time.AfterFunc(silenceTimeout, func() { giveUp(fmt.Errorf("its release site has sent nothing for %s", silenceTimeout)) })
	defer silence.Stop()
	downloader.Progress = func(int64, int64) { silence.Stop() }
	if err := downloader.Kubelet(ctx, releaseURL, wanted.version, wanted.arch, wanted.sha, into); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	return into.Hold(wanted.sha)
}
