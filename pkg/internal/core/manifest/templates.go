// Package manifest fills in bootlet's own manifests.
package manifest

import (
	"bytes"
	"strconv"
	"text/template"

	"github.com/bootlet/bootlet/manifests"
)

// Fill returns the named manifest with values filled in.
func Fill(name string, values any) ([]byte, error) {
	text, err := manifests.Read(name)
	if err != nil {
		return nil, err
	}
	// Go's escapes are all YAML's too, so quoted text stays text.
	t, err := template.New(name).Funcs(template.FuncMap{"quote": strconv.QuoteToASCII}).Parse(string(text))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := t.Execute(&out, values); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
