package manifest

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/core/extraargs"
)

// component is an entry of components.yaml.
type component struct {
	Health      string   `json:"health"`
	CPU         string   `json:"cpu"`
	Files       []string `json:"files"`
	Directories []string `json:"directories"`
	Flags       []string `json:"flags"`
	// TemporaryFlags are for the temporary pod alone. Its DaemonSet's command is then rehearsed anew.
	TemporaryFlags []string `json:"temporaryFlags"`
}

// within leaves out the flags that a version of the program lacks.
func (c component) within(known versions.Flags, program string) component {
	lacking := func(flag string) bool { return checkFlag(known, program, flag) != nil }
	c.Flags = slices.DeleteFunc(slices.Clone(c.Flags), lacking)
	c.TemporaryFlags = slices.DeleteFunc(slices.Clone(c.TemporaryFlags), lacking)
	return c
}

// checkExtraArgs refuses the user's flags with which a version of the program would not start.
func checkExtraArgs(known versions.Flags, program, field string, args []string) error {
	var problems []error
	for i, flag := range args {
		if err := checkFlag(known, program, flag); err != nil {
			problems = append(problems, fmt.Errorf("%s.extraArgs[%d]: %w; take that out of the Cluster file", field, i, err))
		}
	}
	return config.JoinProblems(problems)
}

func checkFlag(known versions.Flags, program, flag string) error {
	_, value, _ := strings.Cut(flag, "=")
	return known.Check(program, config.FlagName(flag), value)
}

// complete gives a pod its flags and volumes: bootlet's, then those of the Cluster's field.
func (c component) complete(pod *corev1.PodSpec, field string, extra config.Component) error {
	container := &pod.Containers[0]
	container.Command = append(container.Command, extraargs.Merge(c.Flags, escaped(extra.ExtraArgs))...)

	mountOwn := func(paths []string, kind corev1.HostPathType) {
		for _, p := range paths {
			name := "bootlet-" + strings.ReplaceAll(path.Base(p), ".", "-")
			mount(pod, config.Volume{Name: name, HostPath: p, ReadOnly: true}, &kind)
		}
	}
	mountOwn(c.Directories, corev1.HostPathDirectory)
	mountOwn(c.Files, corev1.HostPathFile)

	var problems []error
	own := container.VolumeMounts
	for i, volume := range extra.ExtraVolumes {
		for _, taken := range own {
			if taken.Name == volume.Name || taken.MountPath == volume.Target() {
				problems = append(problems, fmt.Errorf("%s.extraVolumes[%d]: bootlet mounts its own volume %s at %s; choose another name and mount path",
					field, i, taken.Name, taken.MountPath))
			}
		}
		mount(pod, volume, nil)
	}
	return config.JoinProblems(problems)
}

func mount(pod *corev1.PodSpec, volume config.Volume, kind *corev1.HostPathType) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{
		Name:         volume.Name,
		VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: volume.HostPath, Type: kind}},
	})
	container := &pod.Containers[0]
	mount := corev1.VolumeMount{Name: volume.Name, MountPath: volume.Target(), ReadOnly: volume.ReadOnly}
	container.VolumeMounts = append(container.VolumeMounts, mount)
}
