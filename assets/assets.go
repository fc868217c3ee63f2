// Package assets holds the files that bootlet puts on hosts, and the tables of supported versions and of their flags.
package assets

import "embed"

//go:embed versions.yaml flags.txt kubelet-options.txt kubelet.yaml systemd
var files embed.FS

// Read returns a file by its path in this directory.
func Read(name string) ([]byte, error) { return files.ReadFile(name) }
