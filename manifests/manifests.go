// Package manifests holds the Kubernetes objects of a cluster, as templates of YAML files.
package manifests

import "embed"

//go:embed *.yaml
var files embed.FS

// Read returns a template by its name in this directory.
func Read(name string) ([]byte, error) { return files.ReadFile(name) }
