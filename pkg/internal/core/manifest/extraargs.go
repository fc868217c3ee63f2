package manifest

import (
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/core/extraargs"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// CheckExtraArgs is the config.Check of the control plane's and etcd's flags. It looks at no file.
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

// IsGenerated reports whether bootlet makes that file for every control-plane node, as its own flags show.
func IsGenerated(cluster config.Cluster, hostPath string) bool {
	components, _ := Components(cluster) // CheckFiles reports the error
	return hostPath == nodestate.AdminKubeconfig || slices.ContainsFunc(components, func(c extraargs.Component) bool {
		return slices.ContainsFunc(c.OwnFlags, func(flag string) bool { return strings.HasSuffix(flag, "="+hostPath) })
	})
}

func Components(cluster config.Cluster) ([]extraargs.Component, error) {
	own, err := decode[map[string]component]("components.yaml", values{cluster})
	if err != nil {
		return nil, err
	}
	var components []extraargs.Component
	for _, part := range append(selfHostedParts(cluster), part{extraargs.Etcd, "etcd", cluster.Etcd.Component}) {
		c := extraargs.Component{Program: part.name, Field: part.field, OwnFlags: own[part.name].Flags, Component: part.extra}
		for _, hostPath := range slices.Concat(own[part.name].Directories, own[part.name].Files) {
			c.OwnVolumes = append(c.OwnVolumes, config.Volume{HostPath: hostPath, ReadOnly: true})
		}
		if part.name == extraargs.Etcd {
			c.OwnVolumes = append(c.OwnVolumes, config.Volume{HostPath: nodestate.EtcdDataDir})
		}
		components = append(components, c)
	}
	return components, nil
}
