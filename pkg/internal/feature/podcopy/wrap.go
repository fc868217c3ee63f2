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

// wrapCommands makes a container's command, probes and hooks run under `bootlet internal with-env`, which reads env from a new volume.
// The commands are escaped, so that the kubelet passes them on as written and they are expanded only once.
func (c *Copy) wrapCommands(container *corev1.Container, env cmdline.Env, details cri.Details) error {
	if err := checkSubPaths(container); err != nil {
		return err
	}
	if len(container.Command) == 0 {
		// What precedes the pod's args comes from the image, so no Secret was expanded in it.
		fromImage := len(details.Args) - len(container.Args)
		if fromImage < 0 || len(details.Args) == 0 {
			return fmt.Errorf("the runtime does not show the command of container %q", container.Name)
		}
		container.Command = escapeAll(details.Args[:fromImage])
	}
	container.Command, container.Args = withEnvCommand(container.Command), escapeAll(container.Args)
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		if probe != nil && probe.Exec != nil {
			probe.Exec.Command = withEnvCommand(probe.Exec.Command)
		}
	}
	if hooks := container.Lifecycle; hooks != nil {
		for _, hook := range []*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
			// The kubelet does not expand hooks, so here it is with-env that undoes the escape.
			if hook != nil && hook.Exec != nil {
				hook.Exec.Command = withEnvCommand(hook.Exec.Command)
			}
		}
	}

	content, err := json.Marshal(env)
	if err != nil {
		return err
	}
	volume := Volume{Name: c.freeVolumeName(fmt.Sprintf("bootlet-env-%d", len(c.Volumes))), Files: []File{
		{Path: ".", Mode: fs.ModeDir | 0o755, UID: details.UID, GID: details.GID},
		{Path: envFile, Mode: 0o400, UID: details.UID, GID: details.GID, Data: content},
	}}
	c.Volumes = append(c.Volumes, volume)
	container.VolumeMounts = append(container.VolumeMounts,
		corev1.VolumeMount{Name: c.ensureBinVolume(), MountPath: binMount, ReadOnly: true},
		corev1.VolumeMount{Name: volume.Name, MountPath: envMount, ReadOnly: true})
	return nil
}

// checkSubPaths returns an error for a subPathExpr that the kubelet could not resolve from the manifest alone.
func checkSubPaths(container *corev1.Container) error {
	const unknown = "$("
	public := map[string]string{}
	for _, variable := range container.Env {
		if isFromSecretOrConfigMap(variable) {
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

// ensureBinVolume returns the name of the volume that holds bootlet, and adds it if the pod has none.
func (c *Copy) ensureBinVolume() string {
	for _, volume := range c.Pod.Spec.Volumes {
		if volume.HostPath != nil && volume.HostPath.Path == nodestate.BinDir {
			return volume.Name
		}
	}
	name := c.freeVolumeName("bootlet-bin")
	c.Pod.Spec.Volumes = append(c.Pod.Spec.Volumes, hostDirectory(name, nodestate.BinDir))
	return name
}

// withEnvCommand returns the command line that runs command under `bootlet internal with-env`.
func withEnvCommand(command []string) []string {
	prefix := []string{path.Join(binMount, path.Base(nodestate.Binary)), "internal", "with-env", path.Join(envMount, envFile), "--"}
	return slices.Concat(prefix, escapeAll(command))
}

func escapeAll(args []string) []string {
	var out []string
	for _, arg := range args {
		out = append(out, cmdline.Escape(arg))
	}
	return out
}
