// Package manifests holds the Kubernetes objects of a cluster, as templates of YAML files.
package manifests

import (
	"bytes"
	"embed"
	"strconv"
	"text/template"
)

//go:embed *.yaml
var files embed.FS

// Fill returns the named file with values filled in.
func Fill(name string, values any) ([]byte, error) {
	// Go's escapes are all YAML's too, so quoted text stays text.
	t, err := template.New(name).Funcs(template.FuncMap{"quote": strconv.QuoteToASCII}).ParseFS(files, name)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := t.Execute(&out, values); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
