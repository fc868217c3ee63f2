package podcopy

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// Paths inside a container, where no image or pod has its own.
const (
	binMount = "/.bootlet/bin"
	envMount = "/.bootlet/env"
	envFile  = "env.json"
)

// wrap makes a container's commands run under `bootlet internal with-env`. They are escaped,
// so that the kubelet passes them on as written and they are expanded only once.
func (s *Copy) wrap(container *corev1.Container, env cmdline.Env, details cri.Details) error {
	if err := checkSubPaths(container); err != nil {
		return err
	}
	if len(container.Command) == 0 {
		// What precedes the pod's args comes from the image, so no Secret was expanded in it.
		fromImage := len(details.Args) - len(container.Args)
		if fromImage < 0 || len(details.Args) == 0 {
			return fmt.Errorf("the runtime does not show the command of container %q", container.Name)
		}
		container.Command = escaped(details.Args[:fromImage])
	}
	container.Command, container.Args = withEnv(container.Command), escaped(container.Args)
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		if probe != nil && probe.Exec != nil {
			probe.Exec.Command = withEnv(probe.Exec.Command)
		}
	}
	if hooks := container.Lifecycle; hooks != nil {
		for _, hook := range []*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
			// The kubelet does not expand hooks, so here it is with-env that undoes the escape.
			if hook != nil && hook.Exec != nil {
				hook.Exec.Command = withEnv(hook.Exec.Command)
			}
		}
	}

	content, err := json.Marshal(env)
	if err != nil {
		return err
	}
	volume := Volume{Name: s.freeVolumeName(fmt.Sprintf("bootlet-env-%d", len(s.Volumes))), Files: []File{
		{Path: ".", Mode: fs.ModeDir | 0o755, UID: details.UID, GID: details.GID},
		{Path: envFile, Mode: 0o400, UID: details.UID, GID: details.GID, Data: content},
	}}
	s.Volumes = append(s.Volumes, volume)
	container.VolumeMounts = append(container.VolumeMounts,
		corev1.VolumeMount{Name: s.binVolume(), MountPath: binMount, ReadOnly: true},
		corev1.VolumeMount{Name: volume.Name, MountPath: envMount, ReadOnly: true})
	return nil
}

// checkSubPaths refuses a subPathExpr that the kubelet could not resolve from the manifest alone.
func checkSubPaths(container *corev1.Container) error {
	const unknown = "$("
	public := map[string]string{}
	for _, variable := range container.Env {
		if isPrivate(variable) {
			public[variable.Name] = unknown
		} else {
			public[variable.Name] = cmdline.Expand(variable.Value, public)
		}
	}
	for _, mount := range container.VolumeMounts {
		if strings.Contains(cmdline.Expand(mount.SubPathExpr, public), unknown) {
			return Unsupportedf("container %q mounts %s by a subPathExpr that depends on a Secret or ConfigMap: use subPath",
				container.Name, mount.MountPath)
		}
	}
	return nil
}

// binVolume returns the name of the volume that holds bootlet, and adds it if the pod has none.
func (s *Copy) binVolume() string {
	for _, volume := range s.Pod.Spec.Volumes {
		if volume.HostPath != nil && volume.HostPath.Path == nodestate.BinDir {
			return volume.Name
		}
	}
	name := s.freeVolumeName("bootlet-bin")
	s.Pod.Spec.Volumes = append(s.Pod.Spec.Volumes, hostDirectory(name, nodestate.BinDir))
	return name
}

func withEnv(command []string) []string {
	prefix := []string{path.Join(binMount, path.Base(nodestate.Binary)), "internal", "with-env", path.Join(envMount, envFile), "--"}
	return slices.Concat(prefix, escaped(command))
}

func escaped(args []string) []string {
	var out []string
	for _, arg := range args {
		out = append(out, cmdline.Escape(arg))
	}
	return out
}
