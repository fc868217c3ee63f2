package render

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/config"
	"github.com/bootlet/bootlet/pkg/internal/disk"
	"github.com/bootlet/bootlet/pkg/internal/extraargs"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/strictyaml"
	"github.com/bootlet/bootlet/pkg/internal/supported"
)

// CheckExtraArgs is the config.Check of the control plane's and etcd's flags. It looks at no file.
func CheckExtraArgs(cluster config.Cluster) []strictyaml.Problem {
	known, err := supported.FlagsOf(cluster.KubernetesVersion)
	if err != nil {
		return nil // Validate reports the version
	}
	components, err := componentsOf(cluster)
	if err != nil {
		return nil // Validate reports the value that the template cannot take
	}
	var problems []strictyaml.Problem
	for _, c := range components {
		problems = append(problems, c.Problems(cluster, known)...)
	}
	return problems
}

// CheckFiles refuses the flags that name a file which this host lacks. What the asset directory dir holds,
// or will hold once it is rendered, counts as installed. dir is empty on a host that is installed already.
func CheckFiles(dir string, cluster config.Cluster, now time.Time) error {
	components, err := componentsOf(cluster)
	if err != nil {
		return err
	}
	planned := sync.OnceValues(func() (plan, error) { return newPlan(dir, cluster, now) })
	toBeInstalled := func(hostPath string) bool {
		asset := path.Join(AuthDir, path.Base(hostPath))
		if below, found := strings.CutPrefix(hostPath, node.PKIDir+"/"); found {
			asset = path.Join(TLSDir, below)
		} else if path.Dir(hostPath) != node.KubernetesDir {
			return false
		}
		if dir == "" {
			return false
		}
		// Where there is no plan, the render itself says why.
		p, err := planned()
		return err != nil || p.after.Written[asset] != nil || strings.HasPrefix(asset, TLSDir) && disk.Reachable(filepath.Join(dir, asset))
	}
	var problems []error
	for _, c := range components {
		problems = append(problems, c.MissingFiles(toBeInstalled)...)
	}
	return config.JoinProblems(problems)
}

func componentsOf(cluster config.Cluster) ([]extraargs.Component, error) {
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
			c.OwnVolumes = append(c.OwnVolumes, config.Volume{HostPath: node.EtcdDataDir})
		}
		components = append(components, c)
	}
	return components, nil
}
