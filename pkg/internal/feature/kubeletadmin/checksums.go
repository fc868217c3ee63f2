package kubeletadmin

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// optionalChecksumTimeout bounds the lookup of the checksums that no node needs yet.
const optionalChecksumTimeout = 10 * time.Second

// IsArch reports whether text has the form of an architecture's name. The text may come from a Node, and is not trusted.
func IsArch(text string) bool { return regexp.MustCompile(`^[a-z][a-z0-9]{1,15}$`).MatchString(text) }

// ParseChecksums parses ARCH=HEX pairs into a map from architecture to SHA-256.
func ParseChecksums(pairs []string) (map[string]string, error) {
	checksums := map[string]string{}
	for _, pair := range pairs {
		arch, sha, _ := strings.Cut(strings.ToLower(pair), "=")
		arch, sha = strings.TrimSpace(arch), strings.TrimSpace(sha)
		switch {
		case !IsArch(arch) || arch == "aarch64" || !store.IsDigest(sha):
			return nil, hint.Errorf("%.100q is not ARCH=HEX", pair).
				Fix("write an architecture such as amd64 or arm64, then = and the 64 hex digits of its kubelet's SHA-256")
		case checksums[arch] != "" && checksums[arch] != sha:
			return nil, hint.Errorf("%s has two checksums", arch).Fix("give one")
		}
		checksums[arch] = sha
	}
	return checksums, nil
}

// releaseURL returns the given URL, else the cluster's, else the official one.
func (a Admin) releaseURL(ctx context.Context, view clusterView, given string) (string, error) {
	// An adopted cluster shares no settings.
	if given != "" || findByName(view.objects.ConfigMaps, names.JoinConfigMap) == nil {
		return cmp.Or(given, versions.DefaultReleaseURL), nil
	}
	shared, err := token.SharedSettings(ctx, a.Client)
	return cmp.Or(shared.ReleaseURL, versions.DefaultReleaseURL), err
}

// lookUpChecksums returns the new kubelet's checksum for each Node's architecture.
// It also tries amd64 and arm64, for nodes that join later, and only warns if it cannot get those.
func (a Admin) lookUpChecksums(ctx context.Context, view clusterView, set *appsv1.DaemonSet, u Upgrade) (map[string]string, error) {
	if u.Offline {
		return offlineChecksums(view, set, u)
	}
	baseURL, err := a.releaseURL(ctx, view, u.ReleaseURL)
	if err != nil {
		return nil, err
	}
	downloader := download.Downloader{Proxy: u.Proxy}
	checksums := map[string]string{}
	maps.Copy(checksums, u.Checksums)
	for _, node := range view.objects.Nodes {
		arch := archOf(node)
		if checksums[arch] != "" || !IsArch(arch) {
			continue
		}
		if checksums[arch], err = downloader.KubeletSHA256(ctx, baseURL, u.Version, arch); err != nil {
			return nil, hint.Errorf("no checksum of kubelet %s for %s, which node %s needs\n%w", u.Version, arch, node.Name, err).
				Fix("or give it with --sha256 %s=HEX", arch)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, optionalChecksumTimeout)
	defer cancel()
	for _, arch := range slices.DeleteFunc([]string{"amd64", "arm64"}, func(arch string) bool { return checksums[arch] != "" }) {
		sha, err := downloader.KubeletSHA256(ctx, baseURL, u.Version, arch)
		if err != nil && rollout.VersionOf(set) == u.Version {
			sha = rollout.EnvValue(kubeletOf(set), rollout.ChecksumVariable(arch))
		}
		if sha == "" {
			a.logf("! no checksum is pinned for %s, which no node has: %s", arch, ui.FirstLine(err.Error()))
			continue
		}
		checksums[arch] = sha
	}
	return checksums, nil
}

func archOf(node *corev1.Node) string {
	return cmp.Or(node.Status.NodeInfo.Architecture, node.Labels[corev1.LabelArchStable])
}

// offlineChecksums returns the given checksums, and those that the DaemonSet already pins for that version.
// It fails if a node that the upgrade reaches would have none.
func offlineChecksums(view clusterView, set *appsv1.DaemonSet, u Upgrade) (map[string]string, error) {
	checksums := map[string]string{}
	for _, v := range kubeletOf(set).Env {
		if arch, ok := strings.CutPrefix(v.Name, nodestate.SHA256EnvPrefix); ok && rollout.VersionOf(set) == u.Version {
			checksums[strings.ToLower(arch)] = v.Value
		}
	}
	maps.Copy(checksums, u.Checksums)
	for _, node := range view.objects.Nodes {
		inPool := u.Pool == "" || node.Labels[names.PoolLabel] == u.Pool
		if arch := archOf(node); inPool && IsArch(arch) && checksums[arch] == "" {
			return nil, hint.Errorf("no checksum of kubelet %s for %s, which node %s needs", u.Version, arch, node.Name).
				Fix("give the one that 'bootlet bundle verify' shows with --sha256 %s=HEX, "+
					"then run the command with that architecture's bundle too", arch)
		}
	}
	return checksums, nil
}
