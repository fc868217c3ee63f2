package manifest

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/core/extraargs"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// component is an entry of components.yaml.
type component struct {
	Health      string   `json:"health"`
	CPU         string   `json:"cpu"`
	Files       []string `json:"files"`
	Directories []string `json:"directories"`
	// Logs is a directory that the component writes to.
	Logs  string          `json:"logs"`
	Env   []corev1.EnvVar `json:"env"`
	Flags []string        `json:"flags"`
	// TemporaryFlags are added to the temporary pod only. The DaemonSet's command then differs, and gets its own test start.
	TemporaryFlags []string `json:"temporaryFlags"`
}

// withoutUnsupportedFlags returns the component without the flags that this version of the program lacks.
func (c component) withoutUnsupportedFlags(known versions.Flags, program string) component {
	lacking := func(flag string) bool { return checkFlag(known, program, flag) != nil }
	c.Flags = slices.DeleteFunc(slices.Clone(c.Flags), lacking)
	c.TemporaryFlags = slices.DeleteFunc(slices.Clone(c.TemporaryFlags), lacking)
	return c
}

// checkFlagsSupported refuses the user's flags with which a version of the program would not start.
func checkFlagsSupported(known versions.Flags, program, field string, args []string) error {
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
	return known.Check(program, cmdline.FlagName(flag), value)
}

// addFlagsAndVolumes adds the component's flags and volumes to a pod, and then the user's. field names the user's part of the Cluster file.
func (c component) addFlagsAndVolumes(pod *corev1.PodSpec, field string, extra config.Component) error {
	container := &pod.Containers[0]
	container.Command = append(container.Command, extraargs.Merge(c.Flags, escapeVariables(extra.ExtraArgs))...)

	container.Env = append(container.Env, c.Env...)

	mountOwn := func(paths []string, kind corev1.HostPathType) {
		for _, p := range paths {
			name := "bootlet-" + strings.ReplaceAll(path.Base(p), ".", "-")
			addHostPathVolume(pod, config.Volume{Name: name, HostPath: p, ReadOnly: true}, &kind)
		}
	}
	mountOwn(c.Directories, corev1.HostPathDirectory)
	mountOwn(c.Files, corev1.HostPathFile)
	if c.Logs != "" {
		addHostPathVolume(pod, config.Volume{Name: "bootlet-logs", HostPath: c.Logs}, new(corev1.HostPathDirectoryOrCreate))
	}

	var problems []error
	own := container.VolumeMounts
	for i, volume := range extra.ExtraVolumes {
		for _, taken := range own {
			if taken.Name == volume.Name || taken.MountPath == volume.ContainerPath() {
				problems = append(problems, fmt.Errorf(
					"%s.extraVolumes[%d]: bootlet mounts its own volume %s at %s; choose another name and mount path",
					field, i, taken.Name, taken.MountPath))
			}
		}
		addHostPathVolume(pod, volume, nil)
	}
	return config.JoinProblems(problems)
}

func addHostPathVolume(pod *corev1.PodSpec, volume config.Volume, kind *corev1.HostPathType) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{
		Name:         volume.Name,
		VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: volume.HostPath, Type: kind}},
	})
	container := &pod.Containers[0]
	mount := corev1.VolumeMount{Name: volume.Name, MountPath: volume.ContainerPath(), ReadOnly: volume.ReadOnly}
	container.VolumeMounts = append(container.VolumeMounts, mount)
}

// CheckExtraArgs lists the problems in the user's flags and volumes for the control plane and etcd. It is a config.Check, and
// reads no file.
func CheckExtraArgs(cluster config.Cluster) []strictyaml.Problem {
	known, err := versions.FlagsOf(cluster.KubernetesVersion)
	if err != nil {
		return nil // Validate reports the version
	}
	components, err := Components(cluster)
	if err != nil {
		return nil // Validate reports the value that the template cannot take
	}
	var problems []strictyaml.Problem
	for _, c := range components {
		problems = append(problems, c.Problems(cluster, known)...)
	}
	return problems
}

// IsGenerated reports whether bootlet creates that file on every control-plane node: admin.conf, or a file that its own flags name.
func IsGenerated(cluster config.Cluster, hostPath string) bool {
	components, _ := Components(cluster) // CheckFiles reports the error
	return hostPath == nodestate.AdminKubeconfig || slices.ContainsFunc(components, func(c extraargs.Component) bool {
		return slices.ContainsFunc(c.OwnFlags, func(flag string) bool { return strings.HasSuffix(flag, "="+hostPath) })
	})
}

// Components returns bootlet's and the user's flags and volumes for each control-plane program, and for etcd.
func Components(cluster config.Cluster) ([]extraargs.Component, error) {
	own, err := decodeTemplate[map[string]component]("components.yaml", templateData{cluster})
	if err != nil {
		return nil, err
	}
	var components []extraargs.Component
	for _, part := range append(selfHostedPrograms(cluster), program{extraargs.Etcd, "etcd", cluster.Etcd.Component}) {
		c := extraargs.Component{Program: part.name, Field: part.field, OwnFlags: own[part.name].Flags, Component: part.extra}
		for _, hostPath := range slices.Concat(own[part.name].Directories, own[part.name].Files) {
			c.OwnVolumes = append(c.OwnVolumes, config.Volume{HostPath: hostPath, ReadOnly: true})
		}
		if logs := own[part.name].Logs; logs != "" {
			c.OwnVolumes = append(c.OwnVolumes, config.Volume{HostPath: logs})
		}
		if part.name == extraargs.Etcd {
			c.OwnVolumes = append(c.OwnVolumes, config.Volume{HostPath: nodestate.EtcdDataDir})
		}
		components = append(components, c)
	}
	return components, nil
}
