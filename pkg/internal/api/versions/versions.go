// Package versions says which Kubernetes versions are supported, what runs beside each, and which flags each accepts.
// Its data is in assets/versions.yaml and assets/flags.txt.
package versions

import (
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/assets"
)

// Where the Kubernetes project publishes.
const (
	DefaultImageRepository = "registry.k8s.io"
	// DefaultReleaseURL holds v<version>/bin/linux/<arch>/kubelet.
	DefaultReleaseURL = "https://dl.k8s.io/release"
	// DefaultCNIReleaseURL holds <version>/cni-plugins-linux-<arch>-<version>.tgz.
	DefaultCNIReleaseURL = "https://github.com/containernetworking/plugins/releases/download"
	// DefaultContainerdReleaseURL and DefaultRuncReleaseURL hold a directory v<version> for each release.
	DefaultContainerdReleaseURL = "https://github.com/containerd/containerd/releases/download"
	DefaultRuncReleaseURL       = "https://github.com/opencontainers/runc/releases/download"
)

// Release is a Kubernetes version and the versions of what runs beside it.
type Release struct {
	// Kubernetes has no leading "v".
	Kubernetes string `json:"-"`
	Minor      string `json:"minor"`
	// Patch is the release that an upgrade uses on its way through this minor.
	Patch string `json:"patch"`

	// These are tags, as their publishers spell them.
	Etcd       string `json:"etcd"`
	CoreDNS    string `json:"coreDNS"`
	Pause      string `json:"pause"`
	CNIPlugins string `json:"cniPlugins"`

	// These have no leading "v".
	Containerd string `json:"containerd"`
	Runc       string `json:"runc"`
}

// Addons holds the image tags of the add-ons that are the same for every minor.
type Addons struct {
	NetworkPolicy string `json:"networkPolicy"`
	MetricsServer string `json:"metricsServer"`
	LocalStorage  string `json:"localStorage"`
	// Busybox makes and removes the directories of LocalStorage.
	Busybox string `json:"busybox"`
}

// AddonTags returns the add-ons' image tags.
func AddonTags() Addons { return readVersionTable().Addons }

// minorEntry is the entry of one Kubernetes minor in versions.yaml.
type minorEntry struct {
	Release
	// Flags lists, by program, the flags that this minor adds and removes.
	Flags map[string]struct {
		Added   []string `json:"added"`
		Removed []string `json:"removed"`
	} `json:"flags"`
	RemovedGates []string `json:"removedGates"`
}

type versionTable struct {
	Default string       `json:"default"`
	Addons  Addons       `json:"addons"`
	Minors  []minorEntry `json:"minors"`
}

func readVersionTable() versionTable {
	var table versionTable
	if err := yaml.UnmarshalStrict(assets.MustRead("versions.yaml"), &table); err != nil {
		panic(err) // the table is part of the program
	}
	return table
}

// DefaultVersion returns the Kubernetes version of a cluster that names none.
func DefaultVersion() string { return readVersionTable().Default }

// Releases lists the supported minors, oldest first, each at its Patch.
func Releases() []Release {
	var releases []Release
	for _, row := range readVersionTable().Minors {
		row.Kubernetes = row.Patch
		releases = append(releases, row.Release)
	}
	return releases
}

// ForVersion returns the Release of a Kubernetes version, with or without its leading "v". It refuses an unsupported one.
func ForVersion(version string) (Release, error) { return readVersionTable().lookUp(version) }

func (table versionTable) lookUp(version string) (Release, error) {
	bare := TrimV(version)
	parts := regexp.MustCompile(`^(\d+\.\d+)\.(0|[1-9]\d*)(-[0-9A-Za-z.-]+)?$`).FindStringSubmatch(bare)
	if parts == nil {
		return Release{}, fmt.Errorf("%q is not a full version; give all three numbers, such as %s", version, table.Default)
	}
	var minors []string
	for _, release := range table.Minors {
		if release.Minor == parts[1] {
			release.Kubernetes = bare
			return release.Release, nil
		}
		minors = append(minors, release.Minor)
	}
	return Release{}, fmt.Errorf("version %s is not supported; use a release of Kubernetes %s, such as %s",
		bare, strings.Join(minors, ", "), table.Default)
}

// TrimV returns version without its leading "v".
func TrimV(version string) string { return strings.TrimPrefix(version, "v") }
