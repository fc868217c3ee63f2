package drill

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// containers starts the drill's containers. A kubelet removes the containers that it does not know, so where one runs they are
// static pods.
type containers struct {
	runtime        *cri.Client
	systemdCgroups bool
	// staticPodDir is empty if no kubelet runs.
	staticPodDir string
}

// podsAtOnce is how many pods a drill runs, with one that has just ended.
const podsAtOnce = 3

// checkRoom refuses a node with too few free slots, since a kubelet would end other pods to admit a static one.
func (c containers) checkRoom(ctx context.Context, node nodestate.Node) error {
	running, err := c.runtime.Sandboxes(ctx)
	kubelet, _ := node.ProvenKubelets().Last() // with none, the default limit applies
	if limit := kubeletconfig.PodLimitsOf(kubelet.Args, kubelet.Config).MaxPods; c.staticPodDir != "" && len(running)+podsAtOnce > limit {
		return hint.Errorf("this node has no room for %d more pods", podsAtOnce).Fix("run this on another host")
	}
	return err
}

// start runs a job once, and returns the ID of its container.
func (c containers) start(ctx context.Context, name string, job cri.Job) (id string, err error) {
	// Each run has new names: a kubelet starts no static pod until it has cleaned up the last one of that name.
	job.Name = names.DrillPodPrefix + name + "-" + strings.ToLower(rand.Text()[:5])
	if c.staticPodDir == "" {
		job.SystemdCgroups = c.systemdCgroups
		return c.runtime.StartJob(ctx, job)
	}
	manifest, err := yaml.Marshal(podFor(job))
	if err == nil {
		err = fsutil.WriteFile(filepath.Join(c.staticPodDir, job.Name+".yaml"), manifest, 0o600)
	}
	if err != nil {
		return "", err
	}
	err = wait.Until(ctx, "the kubelet to start "+job.Name, poll, nil, func(ctx context.Context) error {
		all, err := c.runtime.Containers(ctx, names.Namespace)
		for _, container := range all {
			if strings.HasPrefix(container.PodName, job.Name) {
				id = container.ID
				return nil
			}
		}
		return errors.Join(err, errors.New("it has no container yet: see 'journalctl -u kubelet'"))
	})
	return id, err
}

// podFor returns the static pod that runs a job.
func podFor(job cri.Job) corev1.Pod {
	container := corev1.Container{Name: "drill", Image: job.Image, ImagePullPolicy: corev1.PullIfNotPresent}
	for _, word := range job.Command {
		container.Command = append(container.Command, cmdline.Escape(word))
	}
	spec := corev1.PodSpec{
		HostNetwork: true, RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1)),
		EnableServiceLinks: new(false), Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		// Under SELinux, only this type may use the host's files.
		SecurityContext: &corev1.PodSecurityContext{SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"}},
	}
	for i, mount := range job.Mounts {
		name, source := fmt.Sprint("volume-", i), &corev1.HostPathVolumeSource{Path: mount.GetHostPath()}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: source}})
		container.VolumeMounts = append(container.VolumeMounts,
			corev1.VolumeMount{Name: name, MountPath: mount.GetContainerPath(), ReadOnly: mount.GetReadonly()})
	}
	spec.Containers = []corev1.Container{container}
	meta := metav1.ObjectMeta{Name: job.Name, Namespace: names.Namespace}
	return corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: meta, Spec: spec}
}
