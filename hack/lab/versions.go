package lab

import (
	_ "embed"
	"strings"
)

//go:embed versions.txt
var versionTable string

// BusyboxImage is a workload image that the lab's registry holds.
const BusyboxImage = "registry.lab.test/busybox:1"

// KubeletImage names the image that holds a version's kubelet.
func KubeletImage(version string) string { return "registry.lab.test/kubelet:" + version }

// Versions lists the Kubernetes versions whose kubelets the lab serves.
func Versions() []string {
	var versions []string
	for line := range strings.Lines(versionTable) {
		if fields := strings.Fields(line); len(fields) > 0 && !strings.HasPrefix(line, "#") {
			versions = append(versions, fields[0])
		}
	}
	return versions
}

// DefaultVersion is the version that a bare `bootlet up` installs in a node.
func DefaultVersion() string { return Versions()[0] }
