package kubeletadmin

import (
	"cmp"
	"context"
	"fmt"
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
)

// spareTimeout bounds the look for a checksum that no node needs yet.
const spareTimeout = 10 * time.Second

// IsArch reports whether text, which may be a node's, can name an architecture.
func IsArch(text string) bool { return regexp.MustCompile(`^[a-z][a-z0-9]{1,15}$`).MatchString(text) }

// ParseChecksums reads ARCH=HEX pairs.
func ParseChecksums(pairs []string) (map[string]string, error) {
	checksums := map[string]string{}
	for _, pair := range pairs {
		arch, sha, _ := strings.Cut(strings.ToLower(pair), "=")
		arch, sha = strings.TrimSpace(arch), strings.TrimSpace(sha)
		switch {
		case !IsArch(arch) || arch == "aarch64" || !store.IsDigest(sha):
			return nil, fmt.Errorf("%.100q is not ARCH=HEX\nwrite an architecture such as amd64 or arm64, then = and the 64 hex digits of its kubelet's SHA-256", pair)
		case checksums[arch] != "" && checksums[arch] != sha:
			return nil, fmt.Errorf("%s has two checksums\ngive one", arch)
		}
		checksums[arch] = sha
	}
	return checksums, nil
}

func (a Admin) releaseURL(ctx context.Context, s snapshot, given string) (string, error) {
	// An adopted cluster shares no settings.
	if given != "" || named(s.objects.ConfigMaps, names.JoinConfigMap) == nil {
		return cmp.Or(given, versions.DefaultReleaseURL), nil
	}
	shared, err := token.SharedSettings(ctx, a.Client)
	return cmp.Or(shared.ReleaseURL, versions.DefaultReleaseURL), err
}

// checksums covers every Node's architecture, and the common ones for nodes that join later.
func (a Admin) checksums(ctx context.Context, s snapshot, set *appsv1.DaemonSet, u Upgrade) (map[string]string, error) {
	if u.Offline {
		return offlineChecksums(s, set, u)
	}
	baseURL, err := a.releaseURL(ctx, s, u.ReleaseURL)
	if err != nil {
		return nil, err
	}
	downloader, checksums := download.Downloader{Proxy: u.Proxy}, map[string]string{}
	maps.Copy(checksums, u.Checksums)
	for _, node := range s.objects.Nodes {
		arch := archOf(node)
		if checksums[arch] != "" || !IsArch(arch) {
			continue
		}
		if checksums[arch], err = downloader.KubeletSHA256(ctx, baseURL, u.Version, arch); err != nil {
			return nil, fmt.Errorf("no checksum of kubelet %s for %s, which node %s needs\n%w\nor give it with --sha256 %[2]s=HEX", u.Version, arch, node.Name, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, spareTimeout)
	defer cancel()
	for _, arch := range slices.DeleteFunc([]string{"amd64", "arm64"}, func(arch string) bool { return checksums[arch] != "" }) {
		sha, err := downloader.KubeletSHA256(ctx, baseURL, u.Version, arch)
		if err != nil && rollout.VersionOf(set) == u.Version {
			sha = rollout.EnvValue(rollout.KubeletContainer(&set.Spec.Template.Spec), rollout.ChecksumVariable(arch))
		}
		if sha == "" {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			a.log("! no checksum is pinned for %s, which no node has: %s", arch, cause)
			continue
		}
		checksums[arch] = sha
	}
	return checksums, nil
}

func archOf(node *corev1.Node) string {
	return cmp.Or(node.Status.NodeInfo.Architecture, node.Labels[corev1.LabelArchStable])
}

// offlineChecksums are those that are given, and those that the DaemonSet already pins for that version.
func offlineChecksums(s snapshot, set *appsv1.DaemonSet, u Upgrade) (map[string]string, error) {
	checksums := map[string]string{}
	for _, v := range rollout.KubeletContainer(&set.Spec.Template.Spec).Env {
		if arch, ok := strings.CutPrefix(v.Name, nodestate.SHA256EnvPrefix); ok && rollout.VersionOf(set) == u.Version {
			checksums[strings.ToLower(arch)] = v.Value
		}
	}
	maps.Copy(checksums, u.Checksums)
	for _, node := range s.objects.Nodes {
		inPool := u.Pool == "" || node.Labels[names.PoolLabel] == u.Pool
		if arch := archOf(node); inPool && IsArch(arch) && checksums[arch] == "" {
			return nil, fmt.Errorf("no checksum of kubelet %s for %s, which node %s needs\n"+
				"give the one that 'bootlet bundle verify' shows with --sha256 %[2]s=HEX, then run the command with that architecture's bundle too", u.Version, arch, node.Name)
		}
	}
	return checksums, nil
}
