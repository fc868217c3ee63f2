// Package assets holds the files that bootlet puts on hosts, and the table of supported versions.
package assets

import (
	"embed"

	"sigs.k8s.io/yaml"
)

//go:embed versions.yaml kubelet.yaml
var tables embed.FS

// KubeletConfig is the base KubeletConfiguration, as JSON.
func KubeletConfig() ([]byte, error) {
	data, err := tables.ReadFile("kubelet.yaml")
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(data)
}
