package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/allowlist"
	"github.com/bootlet/bootlet/pkg/internal/artifact/fetch"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// imageTimeout bounds a question to the runtime about an image.
const imageTimeout = 30 * time.Second

// podRevision returns the revision that the pod asks for, after fetching and checking its binary. Another
// kubelet holds the seat meanwhile.
func (r *runner) podRevision(ctx context.Context, uid string, args []string) (nodestate.Revision, error) {
	runs := nodestate.Revision{Args: r.withHostFlags(args), Config: r.settings.KubeletConfig}
	if err := kubeletconfig.CheckArgs(args); err != nil {
		return runs, fmt.Errorf("the pod's args: %w", err)
	}
	checkpoint := r.node.ProvenKubelets()
	rules, err := allowlist.Load(allowlist.File)
	if err != nil {
		return runs, err
	}
	if image := inheritedFile(imageFDEnv); image != nil {
		if err = r.checkImage(ctx, rules, uid); err == nil {
			runs.SHA256, err = r.storeImageKubelet(image)
		}
	} else {
		runs.Version = strings.TrimPrefix(os.Getenv(nodestate.VersionEnv), "v")
		runs.SHA256, err = r.fetchKubelet(ctx, runs.Version, checkpoint)
	}
	if err != nil {
		return runs, err
	}
	path, err := r.binaries.path(runs.SHA256)
	if err != nil {
		return runs, err
	}
	if !slices.ContainsFunc(checkpoint.Revisions[:min(1, len(checkpoint.Revisions))], runs.SameProgram) {
		if err := errors.Join(rules.CheckBinary(runs.SHA256), allowlist.CheckArch(path, runtime.GOARCH)); err != nil {
			return runs, err
		}
	}
	asked := runs.Version
	if i := slices.IndexFunc(checkpoint.Revisions, runs.SameProgram); i >= 0 {
		runs.Version = checkpoint.Revisions[i].Version
	} else if runs.Version, err = r.queryVersion(ctx, path, kubeletFlags(r.settings, runs)); err != nil {
		return runs, err
	}
	if asked != "" && asked != runs.Version {
		return runs, fmt.Errorf("%s is %s, but %s names kubelet %s: set both together", nodestate.VersionEnv, asked, shaEnv(), runs.Version)
	}
	return runs, nil
}

// shaEnv returns the name of the variable that holds the kubelet's checksum for this architecture.
func shaEnv() string { return nodestate.SHA256EnvPrefix + strings.ToUpper(runtime.GOARCH) }

// checkImage refuses the pod's image unless the host's allowlist permits it. The name comes from the runtime, since the pod could lie.
func (r *runner) checkImage(ctx context.Context, rules allowlist.Rules, uid string) error {
	containers, err := r.runtime.Containers(ctx, names.Namespace)
	if err != nil {
		return err
	}
	var container cri.Container
	isOwn := func(c cri.Container) bool { return c.PodUID == uid && c.Name == names.Kubelet && !c.Exited }
	if i := slices.IndexFunc(containers, isOwn); i >= 0 {
		container = containers[i]
	}
	known := []string{container.Image}
	// containerd 1.6 does not keep the name that the pod gave. Any other that it has is of the same content.
	if container.Image == "" && container.ImageRef != "" {
		ctx, cancel := context.WithTimeout(ctx, imageTimeout)
		defer cancel()
		image, _ := r.runtime.ImageStatus(ctx, container.ImageRef) // an image with no name is refused
		known = slices.Concat(image.GetRepoTags(), image.GetRepoDigests(), known)
	}
	if slices.ContainsFunc(known, func(name string) bool { return rules.CheckImage(name) == nil }) {
		return nil
	}
	return rules.CheckImage(known[0])
}

// storeImageKubelet copies the image's kubelet into the store, and returns its SHA-256. It hashes first, so that
// a kubelet which the store has needs no room on the disk.
func (r *runner) storeImageKubelet(image *os.File) (string, error) {
	defer func() { _ = image.Close() }()
	hash := sha256.New()
	size, err := io.Copy(hash, image)
	if err != nil {
		return "", fmt.Errorf("read the image's kubelet: %w", err)
	}
	sha := fmt.Sprintf("%x", hash.Sum(nil))
	if _, err := r.binaries.path(sha); err == nil {
		return sha, nil
	}
	return r.binaries.store.Add(io.NewSectionReader(image, 0, size), sha)
}

// fetchKubelet returns the SHA-256 of the kubelet that the pod's variables name, and downloads it if the store
// lacks it. With no checksum given, it accepts only a kubelet that the node already has.
func (r *runner) fetchKubelet(ctx context.Context, version string, checkpoint nodestate.ProvenKubelets) (string, error) {
	sha := strings.ToLower(strings.TrimSpace(os.Getenv(shaEnv())))
	// A pod that names no kubelet runs the one that the node was adopted with, so that undoing the first rollout returns to it.
	if adoption := r.settings.Adoption; sha == "" && version == "" && adoption != nil {
		if _, err := r.binaries.path(adoption.SHA256); err == nil {
			return adoption.SHA256, nil
		}
	}
	if sha == "" {
		for _, proven := range checkpoint.Revisions {
			if version == "" || version == proven.Version {
				return proven.SHA256, nil
			}
		}
		return "", fmt.Errorf("this node has no kubelet %s, and downloads none unchecked: set %s to its SHA-256", version, shaEnv())
	}
	if _, err := r.binaries.path(sha); err == nil {
		return sha, nil
	}
	fetcher := fetch.New(r.node, r.settings)
	if err := fetcher.CheckAllowed(sha); err != nil {
		return "", err
	}
	r.log.Info("downloading the kubelet", "version", version)
	return sha, fetcher.Kubelet(ctx, version, sha)
}

// queryVersion runs the binary with --version, and returns the version. The kubelet parses its other flags
// first, so an unknown flag is caught before it takes the seat.
func (r *runner) queryVersion(ctx context.Context, path string, flags []string) (string, error) {
	dir, err := os.MkdirTemp(nodestate.RunDir, ".check")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// Under another name, it is not taken for a second kubelet.
	link := filepath.Join(dir, "version-check")
	if err := os.Symlink(path, link); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, r.settings.Seat.TrialDeadline.Duration)
	defer cancel()
	var stderr linux.Tail
	cmd := exec.CommandContext(ctx, link, append(flags, "--version")...)
	cmd.Env = []string{hostPath}
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("the kubelet does not start (%w): %s", err, lastLogLine(&stderr))
	}
	version, ok := strings.CutPrefix(strings.TrimSpace(string(stdout)), "Kubernetes v")
	if !ok {
		return "", fmt.Errorf("the file is no kubelet: its --version prints %.80q", stdout)
	}
	return version, nil
}
