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

// upstream decides which kubelets the peer server may download for other nodes, and from which release site.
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

// localDaemonSets lists the DaemonSets of kube-system from the local API server. It uses admin.conf, since a node may not read them.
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

// pinnedKubelet is a released kubelet whose version and checksum a DaemonSet names.
type pinnedKubelet struct{ version, arch, sha string }

// findAllowedPin returns the kubelet with that checksum, if a kubelet DaemonSet pins it and the allowlist allows
// it. So no other node can fill this node's disk by requesting arbitrary kubelets.
func (u upstream) findAllowedPin(ctx context.Context, sha string) (pinnedKubelet, error) {
	sets, err := u.daemonSets(ctx)
	if err != nil {
		return pinnedKubelet{}, fmt.Errorf("cannot tell whether a DaemonSet pins it: %w", err)
	}
	wanted, ok := findPin(sets, sha)
	if !ok {
		return pinnedKubelet{}, errors.New("no kubelet DaemonSet pins it")
	}
	return wanted, allowlist.CheckDownload(u.rulesFile, sha)
}

// findPin searches the environment variables of the kubelet DaemonSets for the kubelet with that checksum.
func findPin(sets []appsv1.DaemonSet, sha string) (pinnedKubelet, bool) {
	for _, set := range sets {
		if !names.IsKubelet(set.Name) {
			continue
		}
		for _, container := range set.Spec.Template.Spec.Containers {
			version := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == nodestate.VersionEnv && v.Value != "" })
			for _, variable := range container.Env {
				arch, isChecksum := strings.CutPrefix(variable.Name, nodestate.SHA256EnvPrefix)
				if version >= 0 && isChecksum && strings.EqualFold(strings.TrimSpace(variable.Value), sha) {
					return pinnedKubelet{container.Env[version].Value, strings.ToLower(arch), sha}, true
				}
			}
		}
	}
	return pinnedKubelet{}, false
}

const (
	// defaultFailureTTL is how long a failed download is not repeated, so that a release site that is down is not tried for every node.
	defaultFailureTTL = 15 * time.Second
	// firstByteTimeout is short, since the requesting node may be able to reach the release site itself.
	firstByteTimeout = 20 * time.Second
	fetchTimeout     = 30 * time.Minute
)

var errFetching = errors.New("it is still downloading it")

// upstreamFetcher downloads the kubelets that the file server lacks from the release site, each once however many nodes request it.
type upstreamFetcher struct {
	upstream
	failureTTL time.Duration

	// mu is also held during the API request, so that other nodes can cause only one such request at a time.
	mu sync.Mutex
	// attempts holds errFetching or a recent failure, by checksum.
	attempts map[string]fetchAttempt
}

type fetchAttempt struct {
	err   error
	ended time.Time
}

// startFetch starts to download a kubelet in the background, unless that is under way or has recently failed. It returns
// errFetching during the download, and otherwise the reason why the kubelet is not available.
func (f *upstreamFetcher) startFetch(ctx context.Context, sha string, into store.Store) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.attempts, func(_ string, a fetchAttempt) bool { return !a.ended.IsZero() && time.Since(a.ended) >= f.failureTTL })
	if known, ok := f.attempts[sha]; ok {
		return known.err
	}
	wanted, err := f.findAllowedPin(ctx, sha)
	if err != nil {
		return err
	}
	f.attempts[sha] = fetchAttempt{err: errFetching}
	go func() {
		err := f.fetch(context.WithoutCancel(ctx), wanted, into)
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.attempts, sha)
		if err != nil {
			f.attempts[sha] = fetchAttempt{err, time.Now()}
		}
	}()
	return errFetching
}

// fetch downloads a kubelet from the release site into a store, and protects it from pruning.
func (f *upstreamFetcher) fetch(ctx context.Context, wanted pinnedKubelet, into store.Store) error {
	downloader, releaseURL, err := f.site()
	if err != nil {
		return err
	}
	ctx, expire := context.WithTimeout(ctx, fetchTimeout)
	defer expire()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	firstByte := time.AfterFunc(firstByteTimeout, func() { cancel(fmt.Errorf("its release site has sent nothing for %s", firstByteTimeout)) })
	defer firstByte.Stop()
	downloader.Progress = func(int64, int64) { firstByte.Stop() }
	if err := downloader.Kubelet(ctx, releaseURL, wanted.version, wanted.arch, wanted.sha, into); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	return into.Hold(wanted.sha)
}
