// Package assets holds the files that bootlet puts on hosts, and the tables of supported versions and of their flags.
package assets

import (
	"embed"
	"strings"
)

//go:embed versions.yaml flags.txt kubelet-options.txt kubelet.yaml audit-policy.yaml admission.yaml systemd
var files embed.FS

// Read returns a file by its path in this directory.
func Read(name string) ([]byte, error) { return files.ReadFile(name) }

// MustRead is Read for a constant name. It panics if that file is not embedded.
func MustRead(name string) []byte {
	data, err := Read(name)
	if err != nil {
		panic(err)
	}
	return data
}

// Rows returns the columns of each line of an embedded table, without comments and empty lines.
func Rows(name string) (rows [][]string) {
	for line := range strings.Lines(string(MustRead(name))) {
		if columns := strings.Fields(line); len(columns) > 0 && !strings.HasPrefix(line, "#") {
			rows = append(rows, columns)
		}
	}
	return rows
}
