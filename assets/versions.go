package assets

import (
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

// Where the Kubernetes project publishes.
const (
	DefaultImageRepository = "registry.k8s.io"
	// DefaultReleaseURL holds v<version>/bin/linux/<arch>/kubelet.
	DefaultReleaseURL = "https://dl.k8s.io/release"
	// DefaultCNIReleaseURL holds <version>/cni-plugins-linux-<arch>-<version>.tgz.
	DefaultCNIReleaseURL = "https://github.com/containernetworking/plugins/releases/download"
)

// Release is a Kubernetes version and the versions of what runs beside it.
type Release struct {
	// Kubernetes has no leading "v". The fields after Minor are tags, as their publishers spell them.
	Kubernetes string `json:"-"`
	Minor      string `json:"minor"`
	Etcd       string `json:"etcd"`
	CoreDNS    string `json:"coreDNS"`
	Pause      string `json:"pause"`
	CNIPlugins string `json:"cniPlugins"`
}

type versionTable struct {
	Default string    `json:"default"`
	Minors  []Release `json:"minors"`
}

func versions() versionTable {
	var table versionTable
	data, err := tables.ReadFile("versions.yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(data, &table)
	}
	if err != nil {
		panic(err) // the table is part of the program
	}
	return table
}

// DefaultVersion is the Kubernetes version of a cluster that names none.
func DefaultVersion() string { return versions().Default }

// ForVersion looks up a Kubernetes version, with or without its leading "v".
func ForVersion(version string) (Release, error) {
	table := versions()
	bare := strings.TrimPrefix(version, "v")
	parts := regexp.MustCompile(`^(\d+\.\d+)\.(0|[1-9]\d*)(-[0-9A-Za-z.-]+)?$`).FindStringSubmatch(bare)
	if parts == nil {
		return Release{}, fmt.Errorf("%q is not a full version; give all three numbers, such as %s", version, table.Default)
	}
	var minors []string
	for _, release := range table.Minors {
		if release.Minor == parts[1] {
			release.Kubernetes = bare
			return release, nil
		}
		minors = append(minors, release.Minor)
	}
	return Release{}, fmt.Errorf("version %s is not supported; use a release of Kubernetes %s, such as %s",
		bare, strings.Join(minors, ", "), table.Default)
}
