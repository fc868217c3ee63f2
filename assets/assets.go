// Package assets holds the files that bootlet puts on hosts, and the table of supported versions.
package assets

import "embed"

//go:embed versions.yaml kubelet.yaml systemd
var files embed.FS

// Read returns a file by its path in this directory.
func Read(name string) ([]byte, error) { return files.ReadFile(name) }
