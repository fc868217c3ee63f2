package podcopy

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// password would change if it were expanded once too often.
const password = "s3cret$$-$(HOST)"

// running is testdata/pod.yaml with its volumes laid out as a kubelet does.
type running struct {
	*testing.T
	pod *corev1.Pod
	src Source
	// The pod's user is not root. Only root can give files to another.
	uid, gid int
}

// newRunning starts the DaemonSet's pod that has this random suffix.
func newRunning(t *testing.T, suffix string) running {
	r := running{T: t, pod: &corev1.Pod{}, uid: os.Getuid(), gid: os.Getgid()}
	if r.uid == 0 {
		r.uid, r.gid = 1234, 5678
	}
	manifest, err := os.ReadFile("testdata/pod.yaml")
	testutil.NoError(t, err)
	testutil.NoError(t, yaml.UnmarshalStrict(bytes.ReplaceAll(manifest, []byte("abcde"), []byte(suffix)), r.pod))
	url := password + "@192.0.2.1/fast"
	r.src = Source{KubeletRoot: t.TempDir(), Containers: map[string]Container{"agent": {Image: "agent@sha256:1", Details: cri.Details{
		UID: r.uid, GID: r.gid,
		Args: []string{"/entrypoint", "$$", "--url=" + url, "--pod=" + r.pod.Name, "--literal=$(URL)"},
		Env: []string{
			"HOSTNAME=" + r.pod.Name, "KUBERNETES_SERVICE_HOST=10.96.0.1", "CFG_MODE=fast",
			"PASSWORD=" + password, "HOST=192.0.2.1", "POD=" + r.pod.Name, "URL=" + url,
		},
	}}}}
	r.render("secret/keys", "tls/server.key", "s3cret key", 0o440)
	r.render("configmap/settings", "agent.conf", "mode=fast", 0o644)
	r.render("downward-api/about", "name", r.pod.Name, 0o644)
	r.render("projected/kube-api-access-"+suffix, "token", "s3cret token "+suffix, 0o600)
	return r
}

func (r running) volumeDir(volume string) string {
	return filepath.Join(r.src.KubeletRoot, "pods/uid-1/volumes", "kubernetes.io~"+volume)
}

// render publishes a new version of a volume, with one file.
func (r running) render(volume, name, content string, mode fs.FileMode) {
	dir := r.volumeDir(volume)
	testutil.NoError(r.T, os.MkdirAll(dir, 0o755))
	version, err := os.MkdirTemp(dir, "..2026_")
	testutil.NoError(r.T, err)
	path := filepath.Join(version, name)
	testutil.NoError(r.T, errors.Join(
		fsutil.WriteFile(path, []byte(content), mode), os.Chown(path, r.uid, r.gid), os.Chmod(version, 0o755|fs.ModeSetgid),
		fsutil.Symlink(filepath.Base(version), filepath.Join(dir, "..data"))))
}

func (r running) take() Copy {
	r.Helper()
	s, err := FromPod(r.pod, r.src)
	testutil.NoError(r.T, err)
	return s
}

// hostPath is where a path in the static pod's first container lies on the host.
func hostPath(t *testing.T, pod *corev1.Pod, mountPath, name string) string {
	t.Helper()
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		for _, volume := range pod.Spec.Volumes {
			if mount.MountPath == mountPath && mount.ReadOnly && volume.Name == mount.Name && volume.HostPath != nil {
				return filepath.Join(volume.HostPath.Path, name)
			}
		}
	}
	t.Fatalf("no hostPath is mounted read-only at %s", mountPath)
	return ""
}
