package lab

import (
	_ "embed"
	"regexp"
)

//go:embed versions.txt
var versionTable string

// BusyboxImage is a workload image that the lab's registry holds.
const BusyboxImage = "registry.lab.test/busybox:1"

// KubeletImage names the image that holds a version's kubelet.
func KubeletImage(version string) string { return "registry.lab.test/kubelet:" + version }

// DefaultVersion is the version that a bare `bootlet up` installs in a node.
func DefaultVersion() string {
	return regexp.MustCompile(`(?m)^\d\S+`).FindString(versionTable)
}
